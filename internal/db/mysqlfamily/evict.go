package mysqlfamily

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// handshakePatience is how long a reset waits to learn who is logging in.
const handshakePatience = time.Second

// An eviction ends each session that is in a database or has one of its logins,
// and waits until they are gone. One that is caught in its handshake survives a
// kill, so it kills for as long as it sees one.
type eviction struct {
	name string

	// reuse asks for proof that no session can come back. The eviction then waits
	// for handshakes, which may have read a login before it was dropped, and it
	// fails on a session of another user, which could log in again.
	reuse bool

	// stranger, if set, is called when a session of another user is ended.
	stranger func()

	// These share the eviction's round trips: the statements to run before it,
	// and the queries whose results count once all sessions are gone.
	first, then []string
}

// run returns the results of e.then.
func (e eviction) run(ctx context.Context, s session) ([][][]string, error) {
	prefix, start := loginPrefix(e.name), time.Now()
	var handshakes map[string]bool // those of the first look; later ones began after the drop
	look := append([]string{"SHOW PROCESSLIST"}, e.then...)
	for statements := slices.Concat(e.first, look); ; statements = look {
		results, err := s.queries(ctx, statements...)
		if err != nil {
			return nil, err
		}
		pending, killed := map[string]bool{}, false
		for _, row := range results[0] {
			switch id, user, database := row[0], row[1], row[3]; {
			case user == "unauthenticated user":
				if e.reuse && (handshakes == nil || handshakes[id]) {
					pending[id] = true
				}
			case strings.HasPrefix(user, prefix), database == e.name && !e.reuse:
				if err := s.exec(ctx, "KILL "+id); err != nil && !refused(err, errNoSuchThread) {
					return nil, fmt.Errorf("ending a session of %s: %w", user, err)
				}
				if killed = true; e.stranger != nil && !strings.HasPrefix(user, prefix) {
					e.stranger()
				}
			case database == e.name:
				return nil, fmt.Errorf("the user %s has a session in it", user)
			}
		}
		if len(pending) == 0 && !killed {
			return results[1:], nil
		}
		handshakes = pending
		waited := time.Since(start)
		if len(pending) > 0 && waited > handshakePatience {
			return nil, errors.New("a session that may be the test's has not finished logging in")
		}
		// The shortest sleep takes longer than an idle session takes to end.
		if waited > time.Millisecond {
			time.Sleep(min(waited/4, 20*time.Millisecond))
		}
	}
}
