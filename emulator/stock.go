package emulator

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/shell"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

// Stock is the program of a pulled image. It has a POSIX shell and the everyday
// file, text and network commands, and it runs scripts from the container's
// files. Any other main command idles until TERM and exits 0, also if a script
// has replaced itself with it. So does a main "sh" that has no input. Any other
// exec, or command of a script, exits 127.
//
// A program of your own can hand it the commands that it does not know. The
// shell in turn starts that program for every command that is not a builtin, so
// a script can use the program's own commands.
func Stock(ctx context.Context, p *Process) int {
	startedByShell := p.depth > 0
	if p.Main && !startedByShell && !p.run.openStdin && slices.Equal(p.Args, []string{"sh"}) {
		return idle(ctx, p)
	}
	command := shell.Process{
		Container: shellContainer{p.run}, Args: p.Args, Env: p.Env, Dir: p.Dir, Hostname: p.Hostname,
		User: p.User, Groups: p.run.groups, Umask: p.umask, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr,
		PID: p.pid, Started: p.started, Depth: p.depth,
	}
	if p.Main {
		command.Signals = p.Signals
	}
	if code, found := shell.Run(ctx, command); found {
		return code
	} else if !p.Main {
		return shell.NotFound(command)
	} else if startedByShell {
		fmt.Fprintf(p.Stderr, "%s: Mockingbird's stock program has no such command, and idles in its place until TERM\n", p.Args[0])
	}
	return idle(ctx, p)
}

func idle(ctx context.Context, p *Process) int {
	for {
		select {
		case <-ctx.Done():
			return killedCode
		case signal := <-p.Signals:
			if signal == syscall.SIGTERM {
				return 0
			}
		}
	}
}

// shellContainer is the [shell.Container] of a run. It is not tied to one
// process, because a background job outlives the exec that started it.
type shellContainer struct{ run *containerRun }

func (c shellContainer) Files(ctx context.Context, do func(*vfs.View) error) error {
	if err := c.run.waitUntilUnpaused(ctx); err != nil {
		return err
	}
	return c.run.editFiles(do)
}

func (c shellContainer) Now() time.Time { return c.run.live.instance.Now() }

func (c shellContainer) SleepUntil(ctx context.Context, due time.Time) error {
	return (&Process{run: c.run, ctx: ctx}).sleepUntil(ctx, due)
}

func (c shellContainer) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return (&Process{run: c.run, ctx: ctx}).Dial(ctx, network, address)
}

func (c shellContainer) Resolve(host string) (netip.Addr, error) {
	address, _, err := c.run.resolve(host)
	return address, err
}

func (c shellContainer) SignalMain(number int) { c.run.signal(number) }

func (c shellContainer) Run(ctx context.Context, command shell.Process) int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &Process{
		Args: command.Args, Env: command.Env, User: command.User, Dir: command.Dir, Hostname: command.Hostname,
		Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr, Main: command.Signals != nil, Signals: command.Signals,
		run: c.run, ctx: ctx, started: command.Started, pid: command.PID, depth: command.Depth, umask: command.Umask,
	}
	if !p.Main {
		p.Signals = closedWith(ctx)
	}
	if p.pid == 0 {
		p.pid = c.run.newPID()
	}
	defer c.run.live.shared.processes.add(p)()
	return callProgram(c.run.program, p)
}

// maxJobs limits a container's background jobs and pipes, each of which has a goroutine.
const maxJobs = 1024

func (c shellContainer) Reserve() (release func(), err error) {
	release = func() { c.run.jobs.Add(-1) }
	if c.run.jobs.Add(1) > maxJobs {
		release()
		return nil, fmt.Errorf("a container can have at most %d background jobs and pipes", maxJobs)
	}
	return release, nil
}

func (c shellContainer) Go(args []string, job func(context.Context)) (pid int, cancel func(), err error) {
	release, err := c.Reserve()
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithCancel(c.run.ctx)
	p := &Process{Args: args, run: c.run, pid: c.run.newPID(), started: c.Now()}
	remove := c.run.live.shared.processes.add(p)
	go func() {
		defer remove()
		defer release()
		defer cancel()
		job(ctx)
	}()
	return p.pid, cancel, nil
}

// closedWith returns the Signals of a process that gets none.
func closedWith(ctx context.Context) <-chan os.Signal {
	none := make(chan os.Signal)
	context.AfterFunc(ctx, func() { close(none) })
	return none
}
