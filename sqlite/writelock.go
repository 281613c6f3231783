package sqlite

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

// The holder is the process that takes the lock. It prints heldLine once it has
// it. The duration starts when its parent sends a byte, and ends early if the
// pipe from the parent closes.
const (
	holderRole reexec.Role = "sqlite-write-lock"
	heldLine   string      = "zukhruf holds the write lock\n"
)

func init() { holderRole.Serve(hold) }

// Lock is a write lock that another process holds.
type Lock struct {
	holder *exec.Cmd
	pipe   io.WriteCloser
	ended  sync.Once
}

// WriteLock has another process take the write lock of the database file at
// path, as BEGIN IMMEDIATE does, and returns once it holds it. The lock is
// released after duration, even while the caller is blocked on it, or earlier
// when the test or its process ends.
//
// It fails if the file is not a database, or if someone else holds the lock
// for more than a second.
func WriteLock(t testing.TB, path string, duration time.Duration) *Lock {
	t.Helper()
	ctx, cancel := acquire.Context(t)
	defer cancel()
	l, err := startHolder(ctx, path, duration)
	if err != nil {
		t.Fatalf("sqlite: taking the write lock of %s: %v", path, err)
	}
	acquire.Cleanup(t, "the write lock of "+path, l.Cleanup)
	return l
}

func startHolder(ctx context.Context, path string, duration time.Duration) (*Lock, error) {
	if duration <= 0 {
		return nil, fmt.Errorf("the duration is %v, want it positive", duration)
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	holder, err := holderRole.Command(path, duration.String())
	if err != nil {
		return nil, err
	}
	pipe, err := holder.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := holder.StdoutPipe()
	if err != nil {
		return nil, err
	}
	holder.Stderr = holder.Stdout
	if err := holder.Start(); err != nil {
		return nil, err
	}
	l := &Lock{holder: holder, pipe: pipe}

	stop := context.AfterFunc(ctx, l.kill)
	err = awaitHeld(output)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err == nil {
		_, err = pipe.Write([]byte{0})
	}
	if err != nil {
		_ = l.Cleanup(ctx) // it repeats, less clearly, what err says
		return nil, err
	}
	return l, nil
}

// awaitHeld reads the holder's output up to heldLine. It skips whatever other
// packages print as they initialise.
func awaitHeld(output io.Reader) error {
	var said strings.Builder
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if strings.HasSuffix(line, heldLine) {
			return nil
		}
		if said.WriteString(line); err != nil {
			return fmt.Errorf("the other process failed: %s", strings.TrimSpace(said.String()))
		}
	}
}

// Cleanup releases the lock now, and returns once the other process has ended.
func (l *Lock) Cleanup(ctx context.Context) (err error) {
	l.ended.Do(func() {
		l.pipe.Close()
		stop := context.AfterFunc(ctx, l.kill)
		// If we had to kill the holder, the lock is free too, so that is no error.
		if waitErr := l.holder.Wait(); stop() && waitErr != nil {
			err = fmt.Errorf("sqlite: the process that held the write lock failed: %w", waitErr)
		}
	})
	return err
}

func (l *Lock) kill() { _ = l.holder.Process.Kill() } // fails if it has already ended

// hold is the other process's main.
func hold(args []string) (err error) {
	duration, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", dsn(args[0], pragmas{"busy_timeout": "1000"})+"&_txlock=immediate")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Rollback()) }()
	fmt.Print(heldLine)

	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return nil // the parent has gone
	}
	ctx, cancel := context.WithTimeout(context.Background(), duration)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	<-ctx.Done()
	return nil
}
