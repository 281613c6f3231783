package docker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
)

// Result is what a command printed, and how it exited.
type Result struct {
	Stdout, Stderr string
	ExitCode       int // -1 if it is not known
}

// ExitError is the error of a command that exited with a non-zero code.
type ExitError struct {
	Args     []string
	ExitCode int
	Stderr   string // its last lines, or those of the standard output if it has none
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%q exited with code %d%s", e.Args, e.ExitCode, logtail.WithOutput(e.Stderr))
}

// Exec runs a command in the container, with no shell. A non-zero exit gives
// the Result and an [*ExitError].
func (c *Container) Exec(ctx context.Context, command ...string) (Result, error) {
	var stdout, stderr strings.Builder
	cmd := c.Command(ctx, command...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ExitCode()}, err
}

// Cmd is a command to run in a container, shaped like [os/exec.Cmd]. The engine
// cannot stop one: when its context ends, Wait returns and the command runs on
// until its container ends.
type Cmd struct {
	Args []string
	Env  []string // KEY=value, added to the container's
	User string   // default: the container's
	Dir  string   // default: the container's

	Stdin          io.Reader // nil: no input
	Stdout, Stderr io.Writer // nil: discarded; one goroutine writes both

	ctx       context.Context
	container *Container
	done      chan struct{}
	code      int
	err       error
}

// Command returns a command that is yet to be started.
func (c *Container) Command(ctx context.Context, command ...string) *Cmd {
	return &Cmd{Args: command, ctx: ctx, container: c, code: -1}
}

// Start starts the command, and copies its input and output from then on.
func (c *Cmd) Start() error {
	switch {
	case c.done != nil:
		return errors.New("the command was started already")
	case len(c.Args) == 0:
		return errors.New("there is no command to run")
	}
	var stdout, stderr logtail.Buffer
	wait, err := c.container.inner.Exec(c.ctx, engine.Command{
		Args: c.Args, Env: c.Env, User: c.User, Dir: c.Dir,
		Stdin: c.Stdin, Stdout: tee(c.Stdout, &stdout), Stderr: tee(c.Stderr, &stderr),
	})
	if err != nil {
		return err
	}
	c.done = make(chan struct{})
	go func() {
		defer close(c.done)
		if c.code, c.err = wait(); c.err == nil && c.code != 0 {
			// The engine reports a command that it cannot run on standard output.
			c.err = &ExitError{Args: c.Args, ExitCode: c.code, Stderr: cmp.Or(stderr.String(), stdout.String())}
		}
	}()
	return nil
}

func tee(w io.Writer, tail *logtail.Buffer) io.Writer {
	if w == nil {
		return tail
	}
	return io.MultiWriter(w, tail)
}

// Wait waits until the command has exited and all its output is copied. A
// non-zero exit gives an [*ExitError].
func (c *Cmd) Wait() error {
	if c.done == nil {
		return errors.New("the command was not started")
	}
	<-c.done
	return c.err
}

// Run starts the command and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Output runs the command and returns its standard output.
func (c *Cmd) Output() ([]byte, error) {
	if c.Stdout != nil {
		return nil, errors.New("Cmd.Stdout is set already")
	}
	var output bytes.Buffer
	c.Stdout = &output
	err := c.Run()
	return output.Bytes(), err
}

// CombinedOutput runs the command and returns both its outputs, interleaved.
func (c *Cmd) CombinedOutput() ([]byte, error) {
	if c.Stdout != nil || c.Stderr != nil {
		return nil, errors.New("Cmd.Stdout or Cmd.Stderr is set already")
	}
	var output bytes.Buffer
	c.Stdout, c.Stderr = &output, &output
	err := c.Run()
	return output.Bytes(), err
}

// ExitCode returns the exit code once Wait has returned, or -1 if it is not known.
func (c *Cmd) ExitCode() int { return c.code }
