package server

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// ledgerShells starts the shells of this process's sessions on one server.
type ledgerShells struct {
	server *Shared

	mu   sync.Mutex
	boot string // when the container had started, as the first shell saw it
}

// ledgerShell is a sh in the server's container that has the functions of
// fileLedgerScript. It ends when its input closes, however this process dies.
type ledgerShell struct {
	input  io.Writer
	output *bufio.Scanner
}

// start starts a shell for the admin session with that id. It runs until ctx ends.
func (s *ledgerShells) start(ctx context.Context, session string) (_ *ledgerShell, err error) {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	ctx, end := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _, _ = input.Close(), output.Close() })
	defer func() {
		if err != nil {
			end()
		}
	}()
	wait, err := s.server.Exec(ctx, engine.Command{Args: []string{"sh"}, Stdin: stdin, Stdout: stdout})
	if err != nil {
		return nil, err
	}
	go func() {
		defer end()
		_, _ = wait() // the next command reports that the shell has ended
	}()
	shell := &ledgerShell{input, bufio.NewScanner(output)}
	shell.output.Buffer(nil, math.MaxInt)
	boot, err := shell.run(fmt.Sprintf("%sopen_session %s %d", fileLedgerScript, session, time.Now().UnixMicro()))
	if err != nil {
		return nil, err
	}
	return shell, s.requireBoot(strings.Join(boot, " "))
}

// requireBoot fails if the server has been restarted, which changes its published
// ports. The acquisition then looks for the server again.
func (s *ledgerShells) requireBoot(boot string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.boot != "" && s.boot != boot {
		return fmt.Errorf("the shared server %.12s has been restarted", s.server.ID)
	}
	s.boot = boot
	return nil
}

// run returns the lines that a command printed. It fails only if the shell has ended.
func (s *ledgerShell) run(command string) (lines []string, err error) {
	end := rand.Text() // marks the end of the output
	if _, err := fmt.Fprintf(s.input, "%s\necho %s\n", command, end); err == nil {
		for s.output.Scan() {
			if s.output.Text() == end {
				return lines, nil
			}
			lines = append(lines, s.output.Text())
		}
	}
	return nil, errors.New("the shell that keeps the server's ledger in " + ledgerFolder + " has ended")
}
