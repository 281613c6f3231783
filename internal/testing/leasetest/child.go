package leasetest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const (
	argumentVariable = "ZUKHRUF_TESTING_SUITE_ARGUMENT"
	saidPrefix       = "said: "
)

// Child returns a function that starts body in a process with a run of its own.
// A test calls it once, before it does anything that the child must not repeat.
func (s *Server) Child(t *testing.T, body func(t *testing.T, argument string)) func(argument string, env ...string) *Process {
	command := func() *exec.Cmd {
		return childtest.Command(t, func(t *testing.T) { body(t, os.Getenv(argumentVariable)) }, fmt.Sprint("-soak=", *Soak))
	}
	command() // in the child, this is where the test ends
	return func(argument string, env ...string) *Process {
		cmd := command()
		cmd.Env = append(cmd.Env, serverVariable+"="+s.id, argumentVariable+"="+argument, run.IDVariable+"=", run.DirVariable+"=")
		cmd.Env = append(cmd.Env, env...)
		return Launch(t, cmd)
	}
}

// Launch starts a child, which is killed when t ends.
func Launch(t *testing.T, cmd *exec.Cmd) *Process {
	stdin, err := cmd.StdinPipe()
	expect.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	expect.NoError(t, cmd.Start())
	p := &Process{t: t, cmd: cmd, stdin: stdin, lines: bufio.NewScanner(stdout)}
	t.Cleanup(p.Kill)
	return p
}

// Say gives the parent's [Process.Hear] some words.
func Say(words ...string) { fmt.Println(saidPrefix + strings.Join(words, " ")) }

// Hold blocks a child until its parent lets it finish.
func Hold() { _, _ = io.Copy(io.Discard, os.Stdin) }

// Process is a running child.
type Process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.Closer
	lines  *bufio.Scanner
	output strings.Builder
}

// Hear returns the words of the child's next [Say].
func (p *Process) Hear() []string {
	p.t.Helper()
	for p.lines.Scan() {
		if said, ok := strings.CutPrefix(p.lines.Text(), saidPrefix); ok {
			return strings.Fields(said)
		}
		fmt.Fprintln(&p.output, p.lines.Text())
	}
	p.t.Fatalf("the child ended early:\n%s", &p.output)
	return nil
}

// End lets the child finish, and returns the rest of its output and how it exited.
func (p *Process) End() (string, error) {
	_ = p.stdin.Close()
	for p.lines.Scan() {
		fmt.Fprintln(&p.output, p.lines.Text())
	}
	return p.output.String(), p.cmd.Wait()
}

// Finish is End for a child that must pass.
func (p *Process) Finish() string {
	p.t.Helper()
	output, err := p.End()
	if err != nil {
		p.t.Fatalf("the child failed: %v\n%s", err, output)
	}
	return output
}

// Kill ends the child with no chance to clean up. It may be repeated.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait() // it was killed, or has ended
}
