//go:build unix && !engine

package run_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/relaytest"
)

type fault func(*emulator.Server, http.ResponseWriter, *http.Request, http.Handler)

// One suite ends by its cleanups, and one by os.Exit, so that the later calls
// are the watchdog's.
func TestAFaultAtAnyCallLeaksNothing(t *testing.T) {
	t.Parallel()
	faults := map[string]fault{
		"a lost reply": func(_ *emulator.Server, _ http.ResponseWriter, r *http.Request, engine http.Handler) {
			relaytest.LoseReply(r, engine)
		},
		"a refusal": func(_ *emulator.Server, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			http.Error(w, "injected refusal", http.StatusServiceUnavailable)
		},
		"a restart": func(s *emulator.Server, w http.ResponseWriter, r *http.Request, engine http.Handler) {
			if err := s.RestartDaemon(emulator.Restart{Containers: emulator.Terminate}); err != nil {
				t.Error(err)
			}
			engine.ServeHTTP(w, r)
		},
	}
	for _, ending := range []string{"SUBJECT_EXIT=", "SUBJECT_EXIT=1"} {
		calls := survive(t, ending, 0, nil)
		if calls < 25 {
			t.Fatalf("the suite made only %d calls", calls)
		}
		for name, inject := range faults {
			for at := range calls {
				t.Run(fmt.Sprintf("%s/%s at call %d", ending, name, at+1), func(t *testing.T) {
					t.Parallel()
					survive(t, ending, at+1, inject)
				})
			}
		}
	}
}

// survive runs the suite with one fault, and returns how many calls it made.
func survive(t *testing.T, ending string, at int32, inject fault) int32 {
	server := emulator.Start(t, emulator.Options{})
	api := engine.Of(docker.At(t, server.Host)).API()
	var calls atomic.Int32
	u := newUser(t, "DOCKER_HOST="+relaytest.Start(t, api.Dialer(), func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if calls.Add(1) != at {
			engine.ServeHTTP(w, r)
			return
		}
		t.Log("the fault is at", r.Method, r.URL.Path)
		inject(server, w, r, engine)
	}))
	status, output := u.run(direct("TestEveryCall"), ending)
	switch {
	case strings.Contains(output, "WRONG RESULT") || strings.Contains(output, "panic"):
		t.Error("the suite got a wrong result, or panicked")
	case status == 1 && (inject == nil || !strings.Contains(output, "subject_test.go")):
		t.Error("the suite failed for no clear reason")
	}
	// The watchdog ends the job, even if the fault was at one of its own calls.
	expect.Within(t, *within, func() error {
		if things := labelled(t, api, label.Run); len(things) > 0 {
			return fmt.Errorf("the run left %q", things)
		}
		if directories, _ := filepath.Glob(u.recordsDir() + "/*/zukhruf-testing-*"); len(directories) > 0 {
			return fmt.Errorf("the run left %q", directories)
		}
		return nil
	})
	if inject == nil {
		u.wantNoRecords()
	}
	return calls.Load()
}
