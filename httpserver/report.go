package httpserver

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

// catchPanics hands a handler's panic to report, then aborts the response.
func catchPanics(next http.Handler, report func(string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			value := recover()
			if value == nil {
				return
			}
			if value != http.ErrAbortHandler { //nolint:errorlint // net/http compares it in the same way.
				report(fmt.Sprintf("the handler of %s %s panicked: %v\n\n%s", r.Method, r.RequestURI, value, debug.Stack()))
			}
			panic(http.ErrAbortHandler)
		}()
		next.ServeHTTP(w, r)
	})
}

// reporter passes the server's error log and its handlers' panics to a test,
// until the test ends.
type reporter struct {
	mu    sync.Mutex
	t     testing.TB // nil once the test is over
	muted bool
}

// Write receives net/http's error log.
func (r *reporter) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.muted {
		r.t.Log(strings.TrimSuffix(string(line), "\n"))
	}
	return len(line), nil
}

func (r *reporter) fail(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.t != nil {
		r.t.Error(message)
	}
}

// mute discards the error log from now on. During cleanup it reports only the
// connections that we close.
func (r *reporter) mute() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.muted = true
}

// detach is called after mute, and discards panics too. Only a handler that
// cleanup has already reported as stuck can still panic.
func (r *reporter) detach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.t = nil
}
