package emulator

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/loopback"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const (
	killedCode        = 137
	panickedCode      = 2
	notFoundCode      = 127
	couldNotStartCode = 128
	defaultUmask      = 0o022
	defaultPath       = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// containerRun is one run of a container that has a program, from start to exit:
// its main process, execs, health checks and ports. Its context is cancelled by
// the commit that records the exit. So a transaction that finds the context
// still alive knows that the container's record describes this run.
type containerRun struct {
	live        *liveState
	containerID string
	program     Program
	hostNetwork bool
	openStdin   bool
	groups      []string
	ctx         context.Context
	cancel      context.CancelFunc
	ports       loopback.Stack
	signals     chan os.Signal
	lastPID     atomic.Int64
	jobs        atomic.Int64 // the shell's background jobs and pipes

	mu       sync.Mutex
	ended    bool
	unpaused chan struct{} // closed at the unpause; nil unless paused
}

func newContainerRun(live *liveState, c containerRecord, program Program) *containerRun {
	run := &containerRun{
		live: live, containerID: c.ID, program: program, signals: make(chan os.Signal, 64),
		hostNetwork: c.Host.NetworkMode == network.NetworkHost, openStdin: c.Config.OpenStdin, groups: c.Host.GroupAdd,
	}
	run.ctx, run.cancel = context.WithCancel(live.instance.Context())
	return run
}

// startMainProcess starts the main process. It is called by the commit that records the
// start.
func (run *containerRun) startMainProcess(c containerRecord) {
	live := run.live
	p := run.newProcess(run.ctx, c, run.newPID(), container.ExecCreateRequest{Cmd: c.command(), Tty: c.Config.Tty})
	p.Main, p.Signals = true, run.signals
	p.setOutput(c.Config.Tty, run.writeOutput)
	live.mu.Lock()
	live.runs[run.containerID] = run
	if c.Config.OpenStdin || c.Config.Tty { // a terminal's input stays open, even if no client can write to it
		p.Stdin = inputReader{p, live.streamsLocked(run.containerID).stdin}
	}
	live.mu.Unlock()
	run.spawn(p, func(code int) {
		_ = run.update(func(tx *service.Tx, c containerRecord) error { // fails if it was killed first
			recordExit(tx, c, code)
			return nil
		})
	})
	run.scheduleProbe(c, c.StartedAt)
}

func (run *containerRun) newProcess(ctx context.Context, c containerRecord, pid int, r container.ExecCreateRequest) *Process {
	user := cmp.Or(r.User, c.Config.User)
	base := []string{defaultPath, "HOSTNAME=" + c.Config.Hostname}
	if r.Tty {
		base = append(base, "TERM=xterm")
	}
	env := spec.Environment(base, c.Config.Env, r.Env)
	p := &Process{
		Args: append([]string(nil), r.Cmd...), Env: env, User: user, Dir: cmp.Or(r.WorkingDir, c.Config.WorkingDir, "/"),
		Hostname: c.Config.Hostname, Stdin: strings.NewReader(""), run: run, ctx: ctx, started: run.live.instance.Now(),
		pid: pid, umask: defaultUmask,
	}
	if p.Getenv("HOME") == "" {
		p.Env = spec.Environment(env, []string{"HOME=" + accounts.Lookup(user).Home()})
	}
	return p
}

func (run *containerRun) newPID() int { return int(run.lastPID.Add(1)) }

// spawn runs the program in a goroutine, and passes its exit code to exited. If
// the container is paused by then, that waits until it is unpaused.
func (run *containerRun) spawn(p *Process, exited func(code int)) {
	ctx, remove := p.ctx, run.live.shared.processes.add(p)
	go func() {
		code := panickedCode // if it calls runtime.Goexit
		defer func() {
			err := run.waitUntilUnpaused(ctx)
			if remove(); err == nil {
				exited(code)
			}
		}()
		code = callProgram(run.program, p)
	}()
}

// callProgram returns the exit code of a program, also if it panics.
func callProgram(program Program, p *Process) (code int) {
	stderr := p.Stderr
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(stderr, "panic: %v\n\n%s", cause, debug.Stack())
			code = panickedCode
		}
	}()
	return program(p.ctx, p) & 0xff
}

// update runs a transaction on the container, unless this run is over.
func (run *containerRun) update(change func(*service.Tx, containerRecord) error) error {
	return run.live.instance.Update(func(tx *service.Tx) error {
		c, ok := containers.Get(tx, run.containerID)
		if !ok || run.ctx.Err() != nil {
			return os.ErrProcessDone
		}
		return change(tx, c)
	})
}

func (run *containerRun) editFiles(do func(*vfs.View) error) error {
	return run.update(func(tx *service.Tx, c containerRecord) error { return editFiles(tx, c.view(tx, true), do) })
}

// writeOutput adds the main process's output to the log, and waits until attached clients have it.
func (run *containerRun) writeOutput(stream output.Stream, data []byte) error {
	var receivers []*Attachment
	if err := run.update(func(tx *service.Tx, _ containerRecord) error {
		log, _ := logs.Get(tx, run.containerID)
		log = log.Append(output.Chunk{At: tx.Now(), Stream: stream, Data: data}, output.Limit(tx.Instance().MemoryLimit()))
		tx.CheckMemory(0)
		logs.Put(tx, run.containerID, log)
		receivers = run.live.attachmentsOf(run.containerID)
		tx.OnCommit(func() {
			run.live.notifyFollowers(run.containerID, log)
			for _, a := range receivers {
				a.enqueue(stream, data)
			}
		})
		return nil
	}); err != nil {
		return err
	}
	for _, a := range receivers {
		_ = a.waitUntilSent(run.ctx) // the program's write succeeds even if a client has disconnected
	}
	return nil
}

// atFunc calls fn when the emulator's clock reaches due, unless the run ends or stop is called first.
func (run *containerRun) atFunc(due time.Time, fn func()) (stop func()) {
	pending, stop := context.WithCancel(run.ctx)
	context.AfterFunc(pending, run.live.instance.AtFunc(due, func() {
		defer stop()
		if pending.Err() == nil {
			fn()
		}
	}))
	return stop
}

func (run *containerRun) signal(number int) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if !run.ended {
		select {
		case run.signals <- syscall.Signal(number):
		default: // the buffer is full, because the program does not read its signals
		}
	}
}

func (run *containerRun) setPaused(paused bool) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if paused && run.unpaused == nil {
		run.unpaused = make(chan struct{})
	} else if !paused && run.unpaused != nil {
		close(run.unpaused)
		run.unpaused = nil
	}
}

// waitUntilUnpaused blocks while the container is paused, and fails once ctx or the run has ended.
func (run *containerRun) waitUntilUnpaused(ctx context.Context) error {
	run.mu.Lock()
	unpaused := run.unpaused
	run.mu.Unlock()
	if unpaused != nil {
		select {
		case <-unpaused:
		case <-ctx.Done():
		case <-run.ctx.Done():
		}
	}
	return cmp.Or(ctx.Err(), run.ctx.Err())
}

func (run *containerRun) end() {
	run.cancel()
	run.ports.Close()
	run.mu.Lock()
	defer run.mu.Unlock()
	if !run.ended {
		run.ended = true
		close(run.signals)
	}
}
