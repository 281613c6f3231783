package inventory

import "testing"

func TestADatabaseThatIsBeingMadeIsCalledUnfinished(t *testing.T) {
	t.Parallel()
	for state, want := range map[State]string{Building: "unfinished", Making: "unfinished", Spare: "spare", Kept: "kept"} {
		if got := state.Adjective(); got != want {
			t.Errorf("a database in state %s is called %q, want %q", state, got, want)
		}
	}
}
