// Package expect has the assertions that this project's tests share.
package expect

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// NoError ends the test if any of errs is not nil.
func NoError(t testing.TB, errs ...error) {
	if err := errors.Join(errs...); err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Value returns a call's value, or ends the test with its error:
//
//	data := expect.Value(os.ReadFile(name))(t)
func Value[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		NoError(t, err)
		return value
	}
}

// Equal fails the test if got differs from want. The message calls the value what.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

// Contains fails the test unless got contains each of want.
func Contains(t testing.TB, got string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("want %q in:\n%s", text, got)
		}
	}
}

// ErrorContains ends the test unless err is an error whose message contains each of want.
func ErrorContains(t testing.TB, err error, want ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one that says %q", want)
	}
	for _, text := range want {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("got the error %v, want one that says %q", err, text)
		}
	}
}

// Eventually calls check until it returns nil. After a minute it ends the test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, time.Minute, check)
}

// EventuallyTrue is Eventually for a condition, which what describes.
func EventuallyTrue(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if !holds() {
			return fmt.Errorf("still waiting: %s", what)
		}
		return nil
	})
}

// Within is Eventually with another time limit.
func Within(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	// This does not use package async, whose dependency every module's go.mod would then need.
	// The longest pause leaves this process's admin sessions time to close, which some tests wait for.
	deadline := time.Now().Add(limit)
	for pause := 2 * time.Millisecond; ; pause = min(pause*6/5, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("gave up after %v: %v", limit, err)
		}
		time.Sleep(pause)
	}
}
