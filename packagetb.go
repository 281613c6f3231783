package zukhruf

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// packageTB is the testing.TB of a package's setup. Like a test, it shows its
// log only under -v or once it has failed.
type packageTB struct {
	testing.TB // nil: only there for the interface's unexported method

	ctx      context.Context
	cancel   context.CancelFunc
	deadline time.Time

	mu              sync.Mutex
	failed, skipped bool
	held            strings.Builder
	cleanups        []func()
}

func newPackageTB() *packageTB {
	t := new(packageTB)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	if timeout, _ := time.ParseDuration(flag.Lookup("test.timeout").Value.String()); timeout > 0 {
		t.deadline = time.Now().Add(timeout)
	}
	return t
}

// call gives f a goroutine that FailNow can end. A panic ends the process, and
// the run's reaper cleans up.
func (t *packageTB) call(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

// finish runs the cleanups, last first, and any that they add.
func (t *packageTB) finish() {
	t.cancel()
	for {
		t.mu.Lock()
		n := len(t.cleanups) - 1
		if n < 0 {
			t.mu.Unlock()
			return
		}
		cleanup := t.cleanups[n]
		t.cleanups = t.cleanups[:n]
		t.mu.Unlock()
		t.call(cleanup)
	}
}

func (t *packageTB) Cleanup(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}

// Write is the log.
func (t *packageTB) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed || testing.Verbose() {
		return os.Stdout.Write(p)
	}
	return t.held.Write(p)
}

func (t *packageTB) Fail() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failed = true
	fmt.Print(t.held.String())
	t.held.Reset()
}

func (t *packageTB) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failed
}

func (t *packageTB) SkipNow() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.skipped = true
	runtime.Goexit()
}

func (t *packageTB) Skipped() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.skipped
}

func (t *packageTB) Name() string                      { return "TestMain" }
func (t *packageTB) Helper()                           {}
func (t *packageTB) Context() context.Context          { return t.ctx }
func (t *packageTB) Deadline() (time.Time, bool)       { return t.deadline, !t.deadline.IsZero() }
func (t *packageTB) Output() io.Writer                 { return t }
func (t *packageTB) Attr(key, value string)            { t.Log(key, value) }
func (t *packageTB) ArtifactDir() string               { return t.TempDir() }
func (t *packageTB) FailNow()                          { t.Fail(); runtime.Goexit() }
func (t *packageTB) Log(args ...any)                   { _, _ = io.WriteString(t, "TestMain: "+fmt.Sprintln(args...)) }
func (t *packageTB) Logf(format string, args ...any)   { t.Log(fmt.Sprintf(format, args...)) }
func (t *packageTB) Error(args ...any)                 { t.Log(args...); t.Fail() }
func (t *packageTB) Errorf(format string, args ...any) { t.Logf(format, args...); t.Fail() }
func (t *packageTB) Fatal(args ...any)                 { t.Log(args...); t.FailNow() }
func (t *packageTB) Fatalf(format string, args ...any) { t.Logf(format, args...); t.FailNow() }
func (t *packageTB) Skip(args ...any)                  { t.Log(args...); t.SkipNow() }
func (t *packageTB) Skipf(format string, args ...any)  { t.Logf(format, args...); t.SkipNow() }

func (t *packageTB) TempDir() string {
	dir, err := os.MkdirTemp("", "TestMain")
	t.undoLater(err, func() error { return os.RemoveAll(dir) })
	return dir
}

func (t *packageTB) Setenv(key, value string) {
	old, had := os.LookupEnv(key)
	t.undoLater(os.Setenv(key, value), func() error {
		if had {
			return os.Setenv(key, old)
		}
		return os.Unsetenv(key)
	})
}

func (t *packageTB) Chdir(dir string) {
	old, err := os.Getwd()
	if err == nil {
		err = os.Chdir(dir)
	}
	t.undoLater(err, func() error { return os.Chdir(old) })
}

// undoLater fails if a change did, and else registers its undoing.
func (t *packageTB) undoLater(err error, undo func() error) {
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := undo(); err != nil {
			t.Error(err)
		}
	})
}
