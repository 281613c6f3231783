// Package spytest lets this project's tests watch an acquisition fail without
// failing themselves.
package spytest

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Outcome is what a spied-on test did.
type Outcome struct {
	Failed bool
	Log    string // everything logged or reported, one call a line
}

// Run runs test as a test of its own, then its cleanups, and returns what
// happened. Nothing that it logs or reports reaches t.
func Run(t testing.TB, test func(t testing.TB)) Outcome {
	s := &spy{TB: t}
	isolate(func() { test(s) })
	for cleanup := s.pop(); cleanup != nil; cleanup = s.pop() {
		isolate(cleanup)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return Outcome{Failed: s.failed, Log: s.log.String()}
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

// isolate gives f a goroutine that FailNow can end.
func isolate(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

type spy struct {
	testing.TB
	mu       sync.Mutex
	failed   bool
	log      strings.Builder
	cleanups []func()
}

func (s *spy) pop() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cleanups) == 0 {
		return nil
	}
	last := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	return last
}

func (s *spy) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *spy) Log(args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintln(&s.log, args...)
}

func (s *spy) Fail() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = true
}

func (s *spy) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

func (s *spy) FailNow()                          { s.Fail(); runtime.Goexit() }
func (s *spy) Logf(format string, args ...any)   { s.Log(fmt.Sprintf(format, args...)) }
func (s *spy) Error(args ...any)                 { s.Log(args...); s.Fail() }
func (s *spy) Errorf(format string, args ...any) { s.Logf(format, args...); s.Fail() }
func (s *spy) Fatal(args ...any)                 { s.Log(args...); s.FailNow() }
func (s *spy) Fatalf(format string, args ...any) { s.Logf(format, args...); s.FailNow() }
