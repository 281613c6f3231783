package sharedserver

import (
	"fmt"
	"slices"
	"testing"
)

func TestAnEngineKeepsEightIdleServersAndThreeApartWithTheSameOptions(t *testing.T) {
	t.Parallel()
	var idle []Server // the most recently used first
	for i, apart := range []string{"a", "a", "", "a", "b", "a", "", "", "", "", "b"} {
		idle = append(idle, Server{ID: fmt.Sprint(i), Apart: apart})
	}
	var got []string
	for _, s := range overLimits(idle) {
		got = append(got, s.ID)
	}
	if want := []string{"5", "9", "10"}; !slices.Equal(got, want) {
		t.Errorf("servers %v would be retired, want %v", got, want)
	}
}
