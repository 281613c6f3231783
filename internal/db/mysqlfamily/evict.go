package mysqlfamily

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// handshakeTimeout is how long a reset waits for a connecting session to show
// its user.
const handshakeTimeout = time.Second

// An eviction ends each session that is in a database or uses one of its
// logins, and waits until they are gone. A session that is still in its
// handshake survives a kill, so the eviction repeats until it sees no more.
type eviction struct {
	name string

	// reuse says that the database will be reused, so no session may be able to
	// come back. The eviction then waits for handshakes, which may have read a
	// login before it was dropped. It also fails if another user has a session,
	// since that user could log in again.
	reuse bool

	// onOtherUser, if set, is called when a session of another user is ended.
	onOtherUser func()

	// To save round trips, first holds statements to run before the eviction, and
	// then holds queries to run with it. Their results are taken from the round in
	// which all sessions are gone.
	first, then []string
}

// run returns the results of e.then.
func (e eviction) run(ctx context.Context, s session) ([][][]string, error) {
	prefix, start := loginPrefix(e.name), time.Now()
	var handshakes map[string]bool // those seen in the first round; later ones began after the login was dropped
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
				if err := s.exec(ctx, "KILL "+id); err != nil && !isServerError(err, errNoSuchThread) {
					return nil, fmt.Errorf("ending a session of %s: %w", user, err)
				}
				if killed = true; e.onOtherUser != nil && !strings.HasPrefix(user, prefix) {
					e.onOtherUser()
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
		if len(pending) > 0 && waited > handshakeTimeout {
			return nil, errors.New("a session that may be the test's has not finished logging in")
		}
		// Do not sleep at first: an idle session ends in less time than the shortest
		// sleep.
		if waited > time.Millisecond {
			time.Sleep(min(waited/4, 20*time.Millisecond))
		}
	}
}
