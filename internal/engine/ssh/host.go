// Package ssh reaches an engine's host through the user's own ssh program.
//
// A process has one login to a host: an ssh that runs as a connection-sharing
// master (ControlMaster). Forwards and remote commands are requests that a
// short-lived ssh client passes to that master. Connections to the engine and
// to forwarded ports start no process, and nothing needs a goroutine while it
// is idle. Further logins are made only when the server has no session left on
// the first.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	clissh "github.com/docker/cli/cli/connhelper/ssh"
	"golang.org/x/sync/singleflight"
)

// maxScripts keeps parallel file operations within one login's sessions, of
// which sshd allows ten by default.
const maxScripts = 6

// Host is a machine that ssh can log in to. It logs in when it is first used,
// and again whenever ssh has died.
type Host struct {
	name        string
	command     []string // ssh and the options that name the user and the port
	socket      string   // the engine's, if the URL names it
	scriptSlots chan struct{}

	starting singleflight.Group
	mu       sync.Mutex
	logins   map[int]*login // number 0 carries the forwards

	forwardsMu sync.Mutex
	forwards   map[*Forward]*login // the open ones, each with the login that listens for it
	routes     sync.Map            // the routes of forwards that are open, opening or closing
}

// New returns the host of an ssh:// value of DOCKER_HOST.
func New(url string) (*Host, error) {
	if err := supported(); err != nil {
		return nil, err
	}
	spec, err := clissh.ParseURL(url)
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath("ssh")
	if err != nil {
		return nil, fmt.Errorf("an ssh:// engine needs OpenSSH's client: %w", err)
	}
	h := &Host{
		name: spec.Host, command: []string{program}, scriptSlots: make(chan struct{}, maxScripts),
		logins: map[int]*login{}, forwards: map[*Forward]*login{},
	}
	if spec.User != "" {
		h.command = append(h.command, "-l", spec.User)
	}
	if spec.Port != "" {
		h.command = append(h.command, "-p", spec.Port)
	}
	if strings.Trim(spec.Path, "/") != "" {
		h.socket = spec.Path
	}
	return h, nil
}

// Login logs in, unless that has been done.
func (h *Host) Login(ctx context.Context) error {
	_, err := h.login(ctx, 0)
	return err
}

// Close ends the logins now. Otherwise they end with the process.
func (h *Host) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.logins {
		_ = l.end("it was closed")
	}
}

func (h *Host) liveLogin(number int) *login {
	h.mu.Lock()
	l := h.logins[number]
	h.mu.Unlock()
	if l == nil || l.lost() != nil {
		return nil
	}
	return l
}

// login returns the login with this number, and logs in if there is none.
// Concurrent callers share one attempt, so a host that is down makes them wait
// for one timeout in all.
func (h *Host) login(ctx context.Context, number int) (*login, error) {
	if l := h.liveLogin(number); l != nil {
		return l, nil
	}
	outcome := h.starting.DoChan(strconv.Itoa(number), func() (any, error) {
		if l := h.liveLogin(number); l != nil {
			return l, nil
		}
		ctx := context.WithoutCancel(ctx)
		l, err := h.newLogin(ctx)
		if err != nil {
			return nil, err
		}
		if number == 0 {
			h.forwardEngine(ctx, l)
			h.restoreForwards(ctx, l)
		} else {
			l.hasSessions = true // otherwise the first login would have had none, and no more would be made
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.logins[number] = l
		return l, nil
	})
	select {
	case result := <-outcome:
		if result.Err != nil {
			return nil, result.Err
		}
		return result.Val.(*login), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for ssh to log in to %s: %w", h.name, context.Cause(ctx))
	}
}

// withLogin calls use with a login. If that login turns out to have died, it
// tries once more with a new one.
func withLogin[T any](ctx context.Context, h *Host, number int, use func(*login) (T, error)) (result T, err error) {
	for range 2 {
		var l *login
		if l, err = h.login(ctx, number); err != nil {
			break
		}
		if result, err = use(l); !errors.Is(err, errLost) {
			break
		}
	}
	return result, err
}
