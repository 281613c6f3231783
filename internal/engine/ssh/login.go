package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

const (
	loginTimeout = 20 * time.Second
	// maxConcurrentLogins is how many of this user's processes may log in to a host at once.
	// By default, sshd starts to drop connections when ten are logging in.
	maxConcurrentLogins = 4
	// busyTimeout is how long one of ssh's sockets may refuse connections, as it
	// does when its queue is full, before ssh counts as dead.
	busyTimeout = 2 * time.Second
	// logTailBytes is how many bytes of what ssh printed are read for an error.
	logTailBytes = 4096
)

// keeperScript is a shell script that runs ssh until the script's input closes, which
// happens however this process ends. It then kills ssh and removes the login's
// folder. It has its own process group, and the shell that we start exits at
// once. So it survives a signal to the test's process group, and the killing of
// the test's descendants.
const keeperScript = `folder=$1; shift
exec 3<&0
{
	{ "$@"; echo "exit status $?" >"$folder/` + exitFile + `"; } 2>>"$folder/` + logFile + `" 3<&- &
	read -r _ <&3
	trap '' TERM
	kill -s TERM 0
	rm -rf "$folder"
	kill -s KILL 0
} &`

// masterOptions override the user's configuration. All else is the user's,
// including how host keys are checked.
var masterOptions = []string{
	"-N", "-T",
	"-o", "BatchMode=yes",
	"-o", "ControlMaster=yes",
	"-o", "ControlPersist=no",
	"-o", "ClearAllForwardings=yes",
	"-o", "ConnectTimeout=15",
	"-o", "ServerAliveInterval=10",
	"-o", "ServerAliveCountMax=3",
	"-o", "LogLevel=INFO",
}

var (
	errLost = errors.New("the SSH connection was lost")
	// droppedLogin matches how ssh reports a server that has too many logins under way.
	droppedLogin = regexp.MustCompile(`(kex|ssh)_exchange_identification`)
	// channelNoise matches what ssh prints whenever a forwarded port is closed.
	channelNoise = regexp.MustCompile(`(?m)^channel \d+: open failed: connect failed.*\n`)
)

// login is one running ssh master.
type login struct {
	host         *Host
	folder       *folder
	keeperInput  *os.File    // the keeper's input; closing it ends the login
	engineSocket string      // the local end of the forward to the engine; empty if the server forbids it
	hasSessions  bool        // the server allows sessions, so a refusal means that MaxSessions is reached
	mayForward   atomic.Bool // the server is known to allow local forwards
	mayListenOn  sync.Map    // the host's addresses that have passed checkReverse

	mu    sync.Mutex
	ended error
}

func (h *Host) newLogin(ctx context.Context) (l *login, err error) {
	unlock, err := state.Lock(ctx, fmt.Sprintf("login %d to %s", os.Getpid()%maxConcurrentLogins, h.name))
	if err != nil {
		return nil, err
	}
	defer unlock()
	h.sweepFolders(ctx)
	for attempt := 1; ; attempt++ {
		if l, err = h.start(); err != nil {
			return nil, fmt.Errorf("starting ssh: %w", err)
		}
		if l.await(ctx) {
			return l, nil
		}
		report := l.report(fmt.Sprintf("no answer in %v", loginTimeout))
		_ = l.end(report)
		if attempt == 4 || !droppedLogin.MatchString(report) {
			return nil, fmt.Errorf("ssh could not log in to %s: %s", h.name, report)
		}
		time.Sleep(time.Duration(attempt) * 200 * time.Millisecond)
	}
}

func (h *Host) start() (*login, error) {
	input, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	f, err := newFolder()
	if err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}
	cmd := exec.Command("/bin/sh", slices.Concat(
		[]string{"-c", keeperScript, "zukhruf-keeper", f.dir},
		h.command, masterOptions, []string{"-S", f.path(controlFile), "--", h.name},
	)...)
	cmd.Stdin, cmd.SysProcAttr = input, detached()
	if err := cmd.Run(); err != nil {
		f.remove()
		return nil, errors.Join(err, lifeline.Close())
	}
	return &login{host: h, folder: f, keeperInput: lifeline}, nil
}

// await waits for ssh to log in, and reports whether it did. ssh makes its
// control socket at that point.
func (l *login) await(ctx context.Context) bool {
	return nil == async.Timebox(ctx, func(context.Context) error {
		if l.exitStatus() != "" {
			return async.Permanent(errLost)
		}
		_, err := os.Stat(l.folder.path(controlFile))
		return err
	}, async.Options{Timeout: loginTimeout, Interval: 4 * time.Millisecond})
}

func (l *login) exitStatus() string {
	status, _ := os.ReadFile(l.folder.path(exitFile)) // there is none while ssh runs
	return strings.TrimSpace(string(status))
}

// logTail returns the end of what ssh has printed.
func (l *login) logTail() string {
	log, err := os.Open(l.folder.path(logFile))
	if err != nil {
		return ""
	}
	defer log.Close()
	_, _ = log.Seek(-logTailBytes, io.SeekEnd) // a shorter log is read from its start
	tail, _ := io.ReadAll(log)
	return strings.TrimSpace(channelNoise.ReplaceAllString(strings.ReplaceAll(string(tail), "\r", ""), ""))
}

// report returns ssh's exit status and what it printed. If ssh has not exited,
// the text otherwise takes the place of the status.
func (l *login) report(otherwise string) string {
	report := otherwise
	if status := l.exitStatus(); status != "" {
		report = status
	}
	if printed := l.logTail(); printed != "" {
		report += ": " + printed
	}
	return report
}

// lost returns why the login has ended, or nil if it is not known to have
// ended.
func (l *login) lost() error {
	if l.exitStatus() != "" {
		return l.end(l.report(""))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

// end has the keeper stop ssh, and returns the first reason that it was given.
func (l *login) end(reason string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended == nil {
		l.ended = fmt.Errorf("%w: %s", errLost, reason)
		_ = l.keeperInput.Close()
		l.folder.remove()
	}
	return l.ended
}

// dial connects to one of the master's Unix sockets. If the socket is missing
// or refuses for longer than busyTimeout, it ends the login.
func (l *login) dial(ctx context.Context, socket string) (*net.UnixConn, error) {
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err == nil {
			return conn.(*net.UnixConn), nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if lost := l.lost(); lost != nil {
			return nil, lost
		}
		if !refusedOrBusy(err) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err // this process's own problem, such as too many open files
		}
		if time.Since(began) > busyTimeout {
			return nil, l.end(l.report("ssh has gone"))
		}
	}
}

// checkAlive returns nil if the master still serves its control socket. A
// master greets each connection, so one byte shows that. A dying one may still
// accept the connection, but does not answer.
func (l *login) checkAlive(ctx context.Context) error {
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		conn, err := l.dial(ctx, l.folder.path(controlFile))
		if err != nil {
			return err
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		_, err = conn.Read(make([]byte, 1))
		stop()
		_ = conn.Close()
		if err == nil || time.Since(began) > busyTimeout {
			return err
		}
	}
}

// explain returns the error to report for a client that failed with err. If the
// master has died, that is the real cause.
func (l *login) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return cmp.Or(l.checkAlive(ctx), fmt.Errorf("talking to ssh: %w", err))
}
