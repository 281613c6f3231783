//nolint:revive // these are the methods of testing.TB, which documents them
package solo

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"
)

func (t *T) Cleanup(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}

func (t *T) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed || t.options.Verbose {
		return t.options.Output.Write(p)
	}
	return t.held.Write(p)
}

func (t *T) Fail() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failed = true
	fmt.Fprint(t.options.Output, t.held.String())
	t.held.Reset()
}

func (t *T) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failed
}

func (t *T) SkipNow() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.skipped = true
	runtime.Goexit()
}

func (t *T) Skipped() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.skipped
}

func (t *T) Name() string                      { return t.options.Name }
func (t *T) Helper()                           {}
func (t *T) Context() context.Context          { return t.ctx }
func (t *T) Deadline() (time.Time, bool)       { return t.options.Deadline, !t.options.Deadline.IsZero() }
func (t *T) Output() io.Writer                 { return t }
func (t *T) Attr(key, value string)            { t.Log(key, value) }
func (t *T) ArtifactDir() string               { return t.TempDir() }
func (t *T) FailNow()                          { t.Fail(); runtime.Goexit() }
func (t *T) Log(args ...any)                   { fmt.Fprintln(t, args...) }
func (t *T) Logf(format string, args ...any)   { t.Log(fmt.Sprintf(format, args...)) }
func (t *T) Error(args ...any)                 { t.Log(args...); t.Fail() }
func (t *T) Errorf(format string, args ...any) { t.Logf(format, args...); t.Fail() }
func (t *T) Fatal(args ...any)                 { t.Log(args...); t.FailNow() }
func (t *T) Fatalf(format string, args ...any) { t.Logf(format, args...); t.FailNow() }
func (t *T) Skip(args ...any)                  { t.Log(args...); t.SkipNow() }
func (t *T) Skipf(format string, args ...any)  { t.Logf(format, args...); t.SkipNow() }

func (t *T) TempDir() string {
	dir, err := os.MkdirTemp("", "solo")
	t.undoLater(err, func() error { return os.RemoveAll(dir) })
	return dir
}

func (t *T) Setenv(key, value string) {
	old, had := os.LookupEnv(key)
	t.undoLater(os.Setenv(key, value), func() error {
		if had {
			return os.Setenv(key, old)
		}
		return os.Unsetenv(key)
	})
}

func (t *T) Chdir(dir string) {
	old, err := os.Getwd()
	if err == nil {
		err = os.Chdir(dir)
	}
	t.undoLater(err, func() error { return os.Chdir(old) })
}

// undoLater fails if a change did, and else registers its undoing.
func (t *T) undoLater(err error, undo func() error) {
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := undo(); err != nil {
			t.Error(err)
		}
	})
}
