package sqldb

import "testing"

func TestSpellingsOfOneValueAreEqual(t *testing.T) {
	for _, c := range []struct {
		a, b      string
		unordered bool
		ownUnits  bool
		equal     bool
	}{
		{a: "1GB", b: "1024 MB", equal: true},
		{a: "64M", b: "67108864", equal: true},
		{a: "1min", b: "60s", equal: true},
		{a: "true", b: "ON", equal: true},
		{a: "0.5", b: "0.500000", equal: true},
		{a: `"$user",public`, b: `"$user", public`, equal: true},
		{a: "a,b", b: "B, A", unordered: true, equal: true},
		{a: "1min", b: "60s", ownUnits: true, equal: true},
		{a: "0ms", b: "0", ownUnits: true, equal: true},
		{a: "5000", b: "5ms", ownUnits: true},
		{a: "4MB", b: "4194304", ownUnits: true},
		{a: "a,b", b: "b,a"},
		{a: "1GB", b: "1MB"},
		{a: "on", b: "off"},
		{a: "logical", b: "replica"},
		{a: "", b: "0"},
	} {
		f := Facts{UnorderedLists: c.unordered, OwnUnits: c.ownUnits}
		if equal := f.canonical(c.a) == f.canonical(c.b); equal != c.equal {
			t.Errorf("%q and %q: got equal = %v", c.a, c.b, equal)
		}
	}
}
