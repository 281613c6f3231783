package spec_test

import (
	"path"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
)

func FuzzParseBind(f *testing.F) {
	for _, seed := range []string{"/data", "v:/data:ro,z", "/a:/b:rshared", "v:/:ro", "a:b:c:d", ":", "/a:ro"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := spec.ParseBind(text)
		if target := m.Destination; err == nil && (!path.IsAbs(target) || target == "/" || path.Clean(target) != target) {
			t.Errorf("%q is mounted at %q", text, target)
		}
	})
}
