package emulator

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/loopback"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const (
	killedCode   = 137
	panickedCode = 2
	defaultPath  = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// execution is one run of a container's program, with its execs. Its context
// ends in the commit that records its exit, so a transaction that finds the
// context alive is looking at this very run.
type execution struct {
	engine      *engine
	id          string
	program     Program
	hostNetwork bool
	ctx         context.Context
	cancel      context.CancelFunc
	ports       loopback.Stack
	signals     chan os.Signal

	mu     sync.Mutex
	ended  bool
	thawed chan struct{} // not nil while paused
}

func newExecution(e *engine, c containerRecord, program Program) *execution {
	run := &execution{
		engine: e, id: c.ID, program: program, signals: make(chan os.Signal, 64),
		hostNetwork: c.Host.NetworkMode == network.NetworkHost,
	}
	run.ctx, run.cancel = context.WithCancel(e.in.Context())
	return run
}

// launch starts the main process, in the commit that records the start.
func (run *execution) launch(c containerRecord) {
	e := run.engine
	p := run.newProcess(run.ctx, c, container.ExecCreateRequest{Cmd: c.command(), Tty: c.Config.Tty})
	p.Main, p.Signals = true, run.signals
	p.connect(c.Config.Tty, run.write)
	e.mu.Lock()
	e.runs[run.id] = run
	if c.Config.OpenStdin {
		p.Stdin = pausable{p, e.consoleLocked(run.id).stdin}
	}
	e.mu.Unlock()
	run.spawn(p, func(code int) {
		_ = run.update(func(tx *service.Tx, c containerRecord) error { // fails if it was killed first
			exit(tx, c, code)
			return nil
		})
	})
	run.scheduleProbe(c, c.StartedAt)
}

func (run *execution) newProcess(ctx context.Context, c containerRecord, r container.ExecCreateRequest) *Process {
	user, home := cmp.Or(r.User, c.Config.User), "HOME=/"
	if name, _, _ := strings.Cut(user, ":"); name == "" || name == "0" || name == "root" {
		home = "HOME=/root"
	}
	base := []string{defaultPath, "HOSTNAME=" + c.Config.Hostname}
	if r.Tty {
		base = append(base, "TERM=xterm")
	}
	env := spec.Environment(base, c.Config.Env, r.Env)
	p := &Process{
		Args: append([]string(nil), r.Cmd...), Env: env, User: user, Dir: cmp.Or(r.WorkingDir, c.Config.WorkingDir, "/"),
		Hostname: c.Config.Hostname, Stdin: strings.NewReader(""), run: run, ctx: ctx, started: run.engine.in.Now(),
	}
	if p.Getenv("HOME") == "" {
		p.Env = spec.Environment(env, []string{home})
	}
	return p
}

// spawn runs the program, and reports its exit code once it is not paused.
func (run *execution) spawn(p *Process, exited func(code int)) {
	ctx, stderr := p.ctx, p.Stderr
	run.engine.setup.running.Go(func() {
		code := panickedCode // also if it calls runtime.Goexit
		defer func() {
			if cause := recover(); cause != nil {
				fmt.Fprintf(stderr, "panic: %v\n\n%s", cause, debug.Stack())
			}
			if run.proceed(ctx) == nil {
				exited(code & 0xff)
			}
		}()
		code = run.program(ctx, p)
	})
}

// update runs a transaction on the container, unless this run is over.
func (run *execution) update(change func(*service.Tx, containerRecord) error) error {
	return run.engine.in.Update(func(tx *service.Tx) error {
		c, ok := containers.Get(tx, run.id)
		if !ok || run.ctx.Err() != nil {
			return os.ErrProcessDone
		}
		return change(tx, c)
	})
}

func (run *execution) files(do func(*vfs.View) error) error {
	return run.update(func(tx *service.Tx, c containerRecord) error { return editFiles(tx, c.view(tx, true), do) })
}

// write adds the main process's output to the log, and waits until attached clients have it.
func (run *execution) write(stream output.Stream, data []byte) error {
	var receivers []*Attachment
	if err := run.update(func(tx *service.Tx, _ containerRecord) error {
		log, _ := logs.Get(tx, run.id)
		log = log.Append(output.Chunk{At: tx.Now(), Stream: stream, Data: data}, output.Limit)
		logs.Put(tx, run.id, log)
		receivers = run.engine.attachments(run.id)
		tx.OnCommit(func() {
			run.engine.logGrew(run.id, log)
			for _, a := range receivers {
				a.enqueue(stream, data)
			}
		})
		return nil
	}); err != nil {
		return err
	}
	for _, a := range receivers {
		_ = a.drained(run.ctx) // a client that has left is no concern of the program's
	}
	return nil
}

// at calls fn when the emulator's clock reaches due, unless the run ends or stop is called first.
func (run *execution) at(due time.Time, fn func()) (stop func()) {
	pending, stop := context.WithCancel(run.ctx)
	context.AfterFunc(pending, run.engine.in.AtFunc(due, func() {
		defer stop()
		if pending.Err() == nil {
			fn()
		}
	}))
	return stop
}

func (run *execution) signal(number int) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if !run.ended {
		select {
		case run.signals <- syscall.Signal(number):
		default: // the program does not read them
		}
	}
}

func (run *execution) setPaused(paused bool) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if paused && run.thawed == nil {
		run.thawed = make(chan struct{})
	} else if !paused && run.thawed != nil {
		close(run.thawed)
		run.thawed = nil
	}
}

// proceed blocks while the container is paused, and fails once ctx or the run has ended.
func (run *execution) proceed(ctx context.Context) error {
	run.mu.Lock()
	thawed := run.thawed
	run.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-ctx.Done():
		case <-run.ctx.Done():
		}
	}
	return cmp.Or(ctx.Err(), run.ctx.Err())
}

func (run *execution) end() {
	run.cancel()
	run.ports.Close()
	run.mu.Lock()
	defer run.mu.Unlock()
	if !run.ended {
		run.ended = true
		close(run.signals)
	}
}
