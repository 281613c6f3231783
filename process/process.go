package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// Process is a program that ends with its test. Any goroutine may call its methods.
//
// If the program exits with a code other than 0, the test fails at cleanup, unless the test has
// shown that it expects an exit by calling Wait, Signal, Stop or Restart.
type Process struct {
	name         string
	command      command
	ready        Check // or nil
	readyTimeout time.Duration
	stopTimeout  time.Duration
	dir          *scratch.Dir
	output       *os.File // both streams, of every run

	// These are fixed once the acquisition has returned.
	acquired       bool
	port           uint16 // 0 under Start
	releasePorts   []func()
	listensByProxy bool // a process outside the tree listens for the program

	mu        sync.Mutex // held to start a run, and for cleanedUp
	cleanedUp bool
	current   atomic.Pointer[run]
}

// run is one start of the program.
type run struct {
	*proctree.Tree
	outputStart  int64 // its offset in the output file
	exitExpected atomic.Bool
}

// Start runs a program. It returns as soon as the program has started or, if Options.Ready is
// set, when that passes. If the program exits before it is ready, the test fails at once with its
// exit code and output.
func Start(t testing.TB, o Options) *Process {
	t.Helper()
	return acquireProcess(t, o, false)
}

func acquireProcess(t testing.TB, o Options, serve bool) *Process {
	t.Helper()
	return acquire.Do(t, "starting "+o.name(), func(ctx context.Context, owner fixture.Owner) (*Process, error) {
		if err := o.validate(serve); err != nil {
			return nil, err
		}
		p, err := newProcess(ctx, owner, o)
		if err != nil {
			return nil, err
		}
		defer owner.Progress(func() string { return "waiting for " + p.name + " to be ready" })()
		if serve {
			if p.ready == nil {
				p.ready = portAccepts
			}
			err = p.serve(ctx)
		} else {
			err = p.startAfter(ctx, nil)
		}
		p.acquired = err == nil
		return p, err
	})
}

// newProcess prepares all that the program needs, and registers the cleanups.
func newProcess(ctx context.Context, owner fixture.Owner, o Options) (p *Process, err error) {
	p = &Process{name: o.name(), ready: o.Ready, readyTimeout: o.ReadyTimeout, stopTimeout: cmp.Or(o.StopTimeout, defaultStopTimeout)}
	if p.command, err = newCommand(ctx, owner, o); err != nil {
		return nil, err
	}
	if p.dir, err = scratch.New(); err != nil {
		return nil, err
	}
	owner.OnEnd(p.name, func(context.Context, fixture.Ending) error { return p.dir.Remove() })
	if p.output, err = os.OpenFile(filepath.Join(p.dir.Path, "output"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	// Showing output is optional, so a reporter that cannot start does not fail the test.
	stopWatching, _ := crash.Watch(owner.Name(), programOutput{p.name, p.output.Name()})
	owner.OnEnd(p.name, func(ctx context.Context, end fixture.Ending) error {
		defer p.output.Close()
		defer stopWatching()
		return p.finish(ctx, end)
	})
	return p, p.command.instrument(p.dir.Path)
}

// startAfter starts the run that follows previous, and waits until it is ready.
func (p *Process) startAfter(ctx context.Context, previous *run) error {
	r, err := p.launch(ctx, previous)
	if err != nil {
		return err
	}
	return p.awaitOwnPort(ctx, r)
}

// launch starts the run that follows previous. If another goroutine has done so already, it
// returns that run.
func (p *Process) launch(ctx context.Context, previous *run) (*run, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cleanedUp {
		return nil, errors.New("it has been cleaned up")
	}
	if r := p.current.Load(); r != previous {
		return r, nil
	}
	info, err := p.output.Stat()
	if err != nil {
		return nil, err
	}
	r := &run{outputStart: info.Size()}
	if r.Tree, err = proctree.Start(ctx, p.command.spec(p.port), p.output); err != nil {
		return nil, err
	}
	p.current.Store(r)
	return r, nil
}

// finish stops the program when its test ends, and reports what went wrong in it.
func (p *Process) finish(ctx context.Context, end fixture.Ending) error {
	err := errors.Join(p.Cleanup(ctx), races(p.dir.Path))
	for _, release := range p.releasePorts {
		release()
	}
	// The error of a failed acquisition has the output already.
	if report := logtail.Report(p.name, tail(p.output, 0)); report != "" && p.acquired && (err != nil || end.Failed()) {
		end.Log(report)
	}
	return err
}

// PID returns the program's process id, which a restart changes.
func (p *Process) PID() int { return p.current.Load().PID }

// Signal sends a signal to the program, but not to its children. If the program has exited, the
// error wraps [os.ErrProcessDone].
func (p *Process) Signal(ctx context.Context, sig os.Signal) error {
	if err := ctx.Err(); err != nil {
		return p.wrapError("signalling", err)
	}
	r := p.current.Load()
	r.exitExpected.Store(true)
	return p.wrapError("signalling", r.Signal(sig))
}

// Wait waits until the program has exited, and returns its exit code. If a signal ended it, that
// is 128 plus the signal's number, as in a shell. Its children may run on until cleanup.
func (p *Process) Wait(ctx context.Context) (exitCode int, err error) {
	r := p.current.Load()
	select {
	case <-r.Exited():
	case <-ctx.Done():
		if !r.HasExited() {
			return 0, p.wrapError("waiting for", ctx.Err())
		}
	}
	r.exitExpected.Store(true)
	status, err := r.Wait()
	return status.Code, p.wrapError("waiting for", err)
}

// Stop sends SIGTERM to the program and all its descendants, and SIGKILL to those that are left
// after grace, or soon after ctx ends. It returns when all are gone.
func (p *Process) Stop(ctx context.Context, grace time.Duration) error {
	return p.stop(ctx, p.current.Load(), grace)
}

func (p *Process) stop(ctx context.Context, r *run, grace time.Duration) error {
	r.exitExpected.Store(true)
	return p.wrapError("stopping", r.Stop(ctx, grace))
}

// Restart stops the program as [Process.Stop] does, if it is running, and starts it again with
// the same arguments, environment and port. It returns when the program is ready again.
func (p *Process) Restart(ctx context.Context, grace time.Duration) error {
	r := p.current.Load()
	if err := p.stop(ctx, r, grace); err != nil {
		return err
	}
	return p.wrapError("restarting", p.startAfter(ctx, r))
}

// Logs returns what the program and its children have printed so far, both streams interleaved,
// including what came before a restart. It works until the test ends.
func (p *Process) Logs(context.Context) (string, error) {
	text, err := os.ReadFile(p.output.Name())
	return string(text), p.wrapError("reading the output of", err)
}

// Cleanup ends the fixture early: it stops the program as [Process.Stop] does, with
// Options.StopTimeout. It may be repeated. Data races are reported when the test ends.
func (p *Process) Cleanup(ctx context.Context) error {
	p.mu.Lock()
	p.cleanedUp = true
	p.mu.Unlock()
	r := p.current.Load()
	if r == nil {
		return nil // the program could not be started
	}
	var unexpected error
	if !r.exitExpected.Swap(true) && r.HasExited() {
		if status, _ := r.Wait(); status.Code != 0 { // Stop reports why a status is not known
			unexpected = fmt.Errorf("%s %v during the test (if that is expected, call Wait)", p.name, status)
		}
	}
	return errors.Join(unexpected, p.stop(ctx, r, p.stopTimeout))
}

func (p *Process) wrapError(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, p.name, err)
}
