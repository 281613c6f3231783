// Package spytest lets this project's tests watch an acquisition fail without
// failing themselves.
package spytest

import (
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/standalonetb"
)

// Outcome is what a spied-on test did.
type Outcome struct {
	Failed bool
	Log    string // everything logged or reported, one call a line
}

// Run runs test as a test of its own, then its cleanups, and returns what
// happened. Nothing that it logs or reports reaches t.
func Run(t testing.TB, test func(t testing.TB)) Outcome {
	var log strings.Builder
	passed := standalonetb.Run(standalonetb.Options{Name: t.Name(), Output: &log, Verbose: true}, test)
	return Outcome{Failed: !passed, Log: log.String()}
}

// Fails runs test as [Run] does, requires that it fails and says each of want,
// and returns its log.
func Fails(t testing.TB, test func(t testing.TB), want ...string) string {
	t.Helper()
	got := Run(t, test)
	if !got.Failed {
		t.Fatalf("the test passed, want a failure that says %q; its log:\n%s", want, got.Log)
	}
	if i := slices.IndexFunc(want, func(w string) bool { return !strings.Contains(got.Log, w) }); i >= 0 {
		t.Fatalf("the failure does not say %q:\n%s", want[i], got.Log)
	}
	return got.Log
}
