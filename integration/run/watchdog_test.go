//go:build unix

package run_test

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTheWatchdogStartsInAwkwardProcesses(t *testing.T) {
	t.Parallel()
	// Each prepares a process, and may return what to check while that holds its fixtures.
	cases := map[string]func(*testing.T, *process) (check func()){
		"another package's init runs first": func(t *testing.T, p *process) func() {
			p.Dir, p.Env = t.TempDir(), append(p.Env, "SUBJECT_INIT=inits")
			expect.NoError(t, os.WriteFile(filepath.Join(p.Dir, "inits"), nil, 0o600))
			return func() {
				inits, err := os.ReadFile(filepath.Join(p.Dir, "inits"))
				expect.NoError(t, err)
				expect.Contains(t, string(inits), "zukhruf-watchdog\n")
			}
		},
		"it has inherited a pipe": func(t *testing.T, p *process) func() {
			read, write, err := os.Pipe()
			expect.NoError(t, err)
			p.ExtraFiles, p.Env = []*os.File{write}, append(p.Env, "SUBJECT_CLOSE=1")
			return func() {
				defer read.Close()
				expect.NoError(t, write.Close())
				expect.NoError(t, read.SetReadDeadline(time.Now().Add(time.Minute)))
				if _, err := io.ReadAll(read); err != nil {
					t.Errorf("the watchdog holds the pipe: %v", err)
				}
			}
		},
		"its whole control group is told to end": func(t *testing.T, p *process) func() {
			return func() {
				for _, pid := range p.user.watchdogs() {
					expect.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
				}
			}
		},
	}
	if runtime.GOOS == "linux" { // no other system can start a deleted program
		cases["its binary is deleted"] = func(t *testing.T, p *process) func() {
			p.Path, p.Env = filepath.Join(t.TempDir(), "subject"), append(p.Env, "SUBJECT_DELETE=1")
			expect.NoError(t, os.Link(subject, p.Path))
			return func() {
				if _, err := os.Stat(p.Path); err == nil {
					t.Error("the binary is still there")
				}
			}
		}
	}
	for name, prepare := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			p := u.prepare(direct("TestHold"))
			check := prepare(t, p)
			p.start().held()
			check()
			p.order("exit")
			p.wantGone()
			u.wantNoRecords()
		})
	}
}

func TestAFuzzWorkerThatDiesIsNoticedAndReaped(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	p := u.prepare([]string{subject, "-test.run=^$", "-test.fuzz=FuzzHold", "-test.parallel=1", "-test.fuzzcachedir=" + t.TempDir()})
	p.Dir = t.TempDir() // where it saves the input that failed
	p.start().held()
	expect.NoError(t, syscall.Kill(p.Pid, syscall.SIGKILL))
	if p.wait(); p.Pid == p.Process.Pid {
		t.Error("the fixtures were not a worker's")
	}
	p.wantGone()
	u.wantNoRecords()
}
