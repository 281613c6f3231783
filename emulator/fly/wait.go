package fly

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const (
	shortestWait = 1
	longestWait  = 60

	// settled, as the target of a wait, is any state that is not transient.
	settled = "settled"
)

var blockedWaits = service.NewLive(func(*service.Instance) *atomic.Int64 { return new(atomic.Int64) })

func countWaits(c *service.Call) error {
	return c.JSON(http.StatusOK, object{"pending": blockedWaits.Of(c.Instance).Load()})
}

// waitTarget is what a wait is for.
type waitTarget struct {
	states  map[string]bool
	version string
}

func parseWaitTarget(c *service.Call) (waitTarget, error) {
	t := waitTarget{states: listParam(c, "state"), version: c.Query().Get("version")}
	if t.version == "" {
		t.version = c.Query().Get("instance_id")
	}
	if len(t.states) == 0 {
		t.states[started] = true
	}
	for _, state := range t.names() {
		if eventTypes[state] == "" && state != replaced && state != settled {
			return t, refusal.Invalid("invalid state %.40q", state)
		}
	}
	return t, nil
}

func (t waitTarget) names() []string { return slices.Sorted(maps.Keys(t.states)) }

func (t waitTarget) accepts(state string) bool {
	return t.states[state] || t.states[settled] && nextStates[state] == ""
}

// waitTimeout reads a timeout in whole seconds. Like Fly, it clamps a value
// that is out of range and does not refuse it.
func waitTimeout(text string) time.Duration {
	seconds := longestWait
	if text != "" {
		seconds, _ = strconv.Atoi(text) // 0 if it is no number, and the nearest int if it is too large
	}
	return time.Duration(min(max(seconds, shortestWait), longestWait)) * time.Second
}

// reached reports whether the machine satisfies the wait now.
func (t waitTarget) reached(tx *service.Tx, m machine) bool {
	if t.version == "" || t.version == m.InstanceID {
		return t.accepts(m.State)
	}
	_, old := versions.Get(tx, m.ID+"/"+t.version)
	return old && t.accepts(replaced)
}

// reachedSince reports whether the machine satisfied the wait at some time after an event.
func (t waitTarget) reachedSince(m machine, eventID string) (bool, error) {
	at := slices.IndexFunc(m.Events, func(e event) bool { return e.ID == eventID })
	if at < 0 {
		return false, refusal.Invalid("from_event_id is none of the machine's last %d events", keptEvents)
	}
	since := m.Events[:at]
	if t.version != "" {
		if t.version != m.InstanceID {
			return false, nil
		}
		if began := slices.IndexFunc(since, func(e event) bool { return e.Status == replacing }); began >= 0 {
			since = since[:began+1]
		}
	}
	return slices.ContainsFunc(since, func(e event) bool { return t.accepts(e.Status) }), nil
}

var errWaitTimedOut = errors.New("deadline_exceeded: machine failed to reach desired state")

func wait(c *service.Call) error {
	t, err := parseWaitTarget(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(c.Context())
	defer cancel(nil)
	var watcher *service.Watcher[machine]
	var stopTimer func()
	var m machine
	// Check the state and start watching in one transaction, so that no change is
	// missed.
	err = c.Update(func(tx *service.Tx) error {
		s, err := newAppRequest(c, tx)
		if err == nil {
			m, err = s.machine()
		}
		if err != nil {
			return t.whenMissing(err)
		}
		done := t.reached(tx, m)
		if from := c.Query().Get("from_event_id"); from != "" {
			done, err = t.reachedSince(m, from)
		}
		if done || err != nil {
			return err
		}
		watcher = machines.Watch(tx, m.ID)
		tx.OnCommit(func() {
			stopTimer = c.Instance.AfterFunc(waitTimeout(c.Query().Get("timeout")), func() {
				// Stop watching now. The same advance of the clock may go on to reach the
				// wanted state, and that must not count.
				watcher.Close()
				cancel(errWaitTimedOut)
			})
		})
		return nil
	})
	if err == nil && watcher != nil {
		defer watcher.Close()
		defer stopTimer()
		blockedWaits.Of(c.Instance).Add(1)
		err = t.follow(ctx, watcher, m)
		blockedWaits.Of(c.Instance).Add(-1)
	}
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, okReply)
}

// whenMissing returns the result of a wait for a machine that does not exist: success
// if the wait is for "destroyed", and otherwise err.
func (t waitTarget) whenMissing(err error) error {
	if t.states[destroyed] {
		return nil
	}
	return err
}

func (t waitTarget) follow(ctx context.Context, watcher *service.Watcher[machine], m machine) error {
	for {
		change, err := watcher.Next(ctx)
		switch now := change.Value; {
		case errors.Is(err, errWaitTimedOut):
			return service.Errorf(http.StatusRequestTimeout, "%w, %s, currently %s", err, strings.Join(t.names(), " or "), m.State)
		case err != nil:
			return err
		case change.Deleted && t.accepts(destroyed):
			return nil
		case change.Deleted:
			return notFound("machine")
		case now.State == m.State && now.InstanceID == m.InstanceID: // only its lease or metadata changed
		case t.version == "" || t.version == now.InstanceID:
			if t.accepts(now.State) {
				return nil
			}
		case t.version == m.InstanceID && t.accepts(replaced):
			return nil
		}
		m = change.Value
	}
}
