package run

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// The note's engine is away, so a reaper that turns to the server fails, and names the engine.
func TestOfferedDatabasesAreReapedUnlessALaterRunTakesThem(t *testing.T) {
	const longAgo, notYet = -time.Hour, time.Hour
	for name, c := range map[string]struct {
		offered  time.Duration // from now
		used     bool          // a run starts on the server now
		scope    Scope
		wantReap bool
		wantNote bool
	}{
		"a later run came":      {offered: longAgo, used: true},
		"none came":             {offered: longAgo, wantReap: true, wantNote: true},
		"only an earlier one":   {offered: notYet, used: true, wantReap: true, wantNote: true},
		"one may still come":    {wantNote: true},
		"pruning does not wait": {scope: Scope{Kept: true}, wantReap: true, wantNote: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("XDG_STATE_HOME", t.TempDir())
			r, err := create(t.TempDir())
			expect.NoError(t, err)
			expect.NoError(t, r.lock.Close())
			n := Note{Kind: Databases, Name: "server", Endpoint: engine.Endpoint{Host: "unix://" + t.TempDir() + "/away"}}
			data, err := json.Marshal(n)
			expect.NoError(t, err)
			stem := r.path(RandomID())
			expect.NoError(t, os.WriteFile(stem+string(Made), data, 0o600))
			if offeredAny, err := r.offerDatabases(); err != nil || !offeredAny {
				t.Fatalf("offering: %v, %v", offeredAny, err)
			}
			if c.used {
				lastUse(n.Name).Write([]byte("another run"))
			}
			// An offer that is a little ahead stays young, however slow the machine is.
			expect.NoError(t, os.Chtimes(stem+string(offered), time.Time{}, time.Now().Add(c.offered+handoverTime*9/10)))

			err = r.Reap(t.Context(), c.scope)
			if reaped := err != nil && strings.Contains(err.Error(), n.Endpoint.Host); reaped != c.wantReap {
				t.Errorf("got the error %v, want a call to the engine: %v", err, c.wantReap)
			}
			if notes, err := r.Notes(); err != nil || (len(notes) > 0) != c.wantNote {
				t.Errorf("got the notes %v (%v), want one: %v", notes, err, c.wantNote)
			}
		})
	}
}
