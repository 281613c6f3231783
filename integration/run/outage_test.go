//go:build unix

package run_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/relaytest"
)

// viaRelay is a user whose engine is behind a relay on this machine.
func viaRelay(t *testing.T, tamper relaytest.Tamper) *user {
	return newUser(t, "DOCKER_HOST="+relaytest.Start(t, eng.API().Dialer(), tamper))
}

func TestWithTheEngineAwayTheRecordStaysForTheNextRun(t *testing.T) {
	t.Parallel()
	for mode, command := range map[string][]string{"supervised": supervised("TestHold"), "plain": direct("TestHold")} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			var away atomic.Bool
			u := viaRelay(t, func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
				if away.Load() {
					panic(http.ErrAbortHandler)
				}
				engine.ServeHTTP(w, r)
			})
			p := u.hold(command, "SUBJECT_DATABASE=1")
			away.Store(true)
			p.order("pass")
			if status := p.wait(); status != 1 {
				t.Errorf("the status is %d, want 1", status)
			}
			u.wantNoWatchdog()
			if mode == "supervised" {
				expect.Contains(t, p.output.String(), "its record is kept in "+filepath.Join(u.recordsDir(), p.Made.Run))
				// Old debris warns, and does not fail a run.
				status, output := u.run(supervised("NoTest"))
				if expect.Contains(t, output, "warning", p.Made.Run); status != 0 {
					t.Errorf("a later run's status is %d", status)
				}
			}
			away.Store(false)
			next := u.prepare(direct("TestOne"))
			next.Dir = t.TempDir()
			next.start().wait()
			if things := p.remains(); len(things) > 0 {
				t.Errorf("the next run left %q", things)
			}
			u.wantNoRecords()
		})
	}
}

func TestACreateThatFinishesAfterItsSenderDiedIsReaped(t *testing.T) {
	t.Parallel()
	held, swept, created := make(chan struct{}), make(chan struct{}, 1), make(chan int)
	u := viaRelay(t, func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/containers/create"):
			body, _ := io.ReadAll(r.Body)
			close(held)
			<-swept
			<-swept // the first sweep has removed all that it will
			late := r.Clone(context.Background())
			late.Body = io.NopCloser(bytes.NewReader(body))
			reply := httptest.NewRecorder()
			engine.ServeHTTP(reply, late)
			created <- reply.Code
		case strings.HasSuffix(r.URL.Path, "/networks"): // the end of a sweep's listing
			engine.ServeHTTP(w, r)
			select {
			case swept <- struct{}{}:
			default:
			}
		default:
			engine.ServeHTTP(w, r)
		}
	})
	p := u.prepare(direct("TestVolume")).start()
	<-held
	id := filepath.Base(u.records()[0])
	p.killTree()
	select {
	case status := <-created:
		if status != http.StatusCreated {
			t.Fatalf("the late create got status %d", status)
		}
	case <-time.After(time.Minute):
		t.Fatal("the reaper never looked")
	}
	u.wantReaped(id)
}

func TestAContainerThatIsListedBeforeItCanBeRemovedIsReaped(t *testing.T) {
	t.Parallel()
	created := make(chan struct{})
	var removals atomic.Int32
	u := viaRelay(t, func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/containers/create"):
			engine.ServeHTTP(httptest.NewRecorder(), r)
			close(created)
			<-r.Context().Done()
		case r.Method == http.MethodDelete && removals.Add(1) <= 5:
			http.Error(w, "No such container", http.StatusNotFound)
		default:
			engine.ServeHTTP(w, r)
		}
	})
	p := u.prepare(direct("TestOne")).start()
	<-created
	id := filepath.Base(u.records()[0])
	p.killTree()
	u.wantReaped(id)
}
