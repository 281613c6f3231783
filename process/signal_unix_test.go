//go:build unix

package process_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/process"
)

// goneWithin bounds the wait for processes to end. It allows for a busy machine. The soak tag
// lowers it to the two seconds that the manual promises.
var goneWithin = 20 * time.Second

var memberLine = regexp.MustCompile(`(?m)^member (\d+)$`)

// startFamily starts a program with a child in its group, one in another group, one in another
// session and, on Linux, a daemon, whose parent has exited too. It returns the ids of all.
func startFamily(t testing.TB, program, onTerm string) (p *process.Process, pids []int) {
	stay := ",on-term," + onTerm + ",pid,member,sleep,1h"
	command := []string{program, "child", stay, "child", ",leave,group" + stay, "child", ",leave,session" + stay}
	size := 4
	if runtime.GOOS == "linux" {
		command, size = append(command, "child", ";leave;session;child;"+stay), 5
	}
	p = process.Start(t, process.Options{Command: append(command, strings.Split(stay[1:], ",")...), StopTimeout: 50 * time.Millisecond})
	expect.Eventually(t, func() error {
		if pids = members(logs(t, p)); len(pids) < size {
			return fmt.Errorf("only %v have started", pids)
		}
		return nil
	})
	return p, pids
}

func members(output string) (pids []int) {
	for _, match := range memberLine.FindAllStringSubmatch(output, -1) {
		pid, _ := strconv.Atoi(match[1])
		pids = append(pids, pid)
	}
	return pids
}

// gone fails if one of the processes exists, even as a zombie.
func gone(pids ...int) error {
	for _, pid := range pids {
		if err := syscall.Kill(pid, 0); err != syscall.ESRCH {
			return fmt.Errorf("process %d of %v is still there", pid, pids)
		}
	}
	return nil
}

func TestStopSendsTermToTheWholeTree(t *testing.T) {
	t.Parallel()
	p, pids := startFamily(t, appPath(t), "goodbye")
	expect.NoError(t, p.Signal(t.Context(), syscall.SIGSTOP)) // even a paused process gets to act on it
	expect.NoError(t, p.Stop(t.Context(), time.Hour))
	expect.NoError(t, gone(pids...))
	if got := logs(t, p); strings.Count(got, "goodbye") != len(pids) {
		t.Errorf("not all of %v handled SIGTERM:\n%s", pids, got)
	}
}

func TestCleanupKillsWhatIgnoresTermAndNothingElse(t *testing.T) {
	t.Parallel()
	program := appPath(t)
	stranger := exec.CommandContext(t.Context(), program, "sleep", "1h")
	expect.NoError(t, stranger.Start())
	t.Cleanup(func() { _ = stranger.Wait() })
	_, neighbours := startFamily(t, program, "goodbye")
	for _, programExitsFirst := range []bool{false, runtime.GOOS == "linux"} {
		var pids []int
		t.Run("", func(t *testing.T) {
			var p *process.Process
			if p, pids = startFamily(t, program, "ignore"); programExitsFirst {
				expect.NoError(t, p.Signal(t.Context(), os.Kill))
				_, err := p.Wait(t.Context())
				expect.NoError(t, err)
			}
		})
		expect.NoError(t, gone(pids...))
	}
	for _, pid := range neighbours {
		if gone(pid) == nil {
			t.Errorf("process %d of another fixture was ended", pid)
		}
	}
	if pid, err := syscall.Wait4(stranger.Process.Pid, nil, syscall.WNOHANG, nil); pid != 0 {
		t.Errorf("the test's own child was ended (%v)", err)
	}
}

func TestTheTreeEndsHoweverTheTestDies(t *testing.T) {
	t.Parallel()
	toGroup := func(sig syscall.Signal) func(int, io.Closer) error {
		return func(pid int, _ io.Closer) error { return syscall.Kill(-pid, sig) }
	}
	letGoOn := func(_ int, stdin io.Closer) error { return stdin.Close() }
	for name, c := range map[string]struct {
		cause       func(pid int, stdin io.Closer) error
		then        func() // what the test does once its input is closed
		showsOutput bool
	}{
		"SIGKILL":              {cause: func(pid int, _ io.Closer) error { return syscall.Kill(pid, syscall.SIGKILL) }},
		"SIGKILL to the group": {cause: toGroup(syscall.SIGKILL)},
		"Ctrl-C":               {cause: toGroup(syscall.SIGINT)},
		"os.Exit":              {cause: letGoOn, then: func() { os.Exit(3) }},
		"panic in a goroutine": {cause: letGoOn, then: func() { go panic("broken"); select {} }, showsOutput: true},
		"timeout":              {cause: letGoOn, then: func() { select {} }, showsOutput: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A timeout that comes before the programs have started proves nothing, so it is retried.
			for timeout := time.Second; ; timeout *= 3 {
				child := childtest.Command(t, func(t *testing.T) {
					p, _ := startFamily(t, os.Getenv("APP"), "ignore")
					fmt.Println(logs(t, p) + "started")
					_, _ = io.ReadAll(os.Stdin)
					c.then()
				}, "-test.timeout="+map[bool]string{true: timeout.String(), false: "10m"}[name == "timeout"])
				temp := t.TempDir()
				child.Env = append(child.Env, "APP="+appPath(t), "TMPDIR="+temp)
				child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				var stderr strings.Builder
				child.Stderr = &stderr
				stdin, err1 := child.StdinPipe()
				stdout, err2 := child.StdoutPipe()
				expect.NoError(t, errors.Join(err1, err2, child.Start()))
				var printed string
				for lines := bufio.NewScanner(stdout); !strings.HasSuffix(printed, "started\n") && lines.Scan(); {
					printed += lines.Text() + "\n"
				}
				if !strings.HasSuffix(printed, "started\n") {
					if err := child.Wait(); name != "timeout" || timeout > time.Minute {
						t.Fatalf("the child ended early (%v):\n%s%s", err, printed, &stderr)
					}
					continue
				}
				expect.NoError(t, c.cause(child.Process.Pid, stdin))
				if err := child.Wait(); err == nil { // this also waits until no process holds its stderr
					t.Fatal("the child passed")
				}
				died := time.Now()
				expect.Within(t, goneWithin, func() error { return gone(members(printed)...) })
				t.Logf("%d processes were gone after %v", len(members(printed)), time.Since(died))
				if shown := strings.Contains(stderr.String(), "the last output of") && strings.Contains(stderr.String(), "member "); shown != c.showsOutput {
					t.Errorf("the program's output is shown: %v, want %v:\n%s", shown, c.showsOutput, &stderr)
				}
				expect.Eventually(t, func() error {
					if left, _ := filepath.Glob(filepath.Join(temp, "zukhruf*")); len(left) > 0 {
						return fmt.Errorf("left behind: %v", left)
					}
					return nil
				})
				return
			}
		})
	}
}

func TestSignalReachesTheProgramAndWaitReportsIt(t *testing.T) {
	t.Parallel()
	p := process.Start(t, untilLine("up", "on-term", "goodbye", "print", "up", "sleep", "1h"))
	for _, c := range []struct {
		sig  syscall.Signal
		code int
	}{{syscall.SIGTERM, 0}, {syscall.SIGKILL, 137}} {
		expect.NoError(t, p.Signal(t.Context(), c.sig))
		if code, err := p.Wait(t.Context()); code != c.code || err != nil {
			t.Errorf("after %v, Wait = %d, %v", c.sig, code, err)
		}
		expect.NoError(t, p.Restart(t.Context(), 0))
	}
}

func TestACrashDuringTheTestFailsIt(t *testing.T) {
	t.Parallel()
	spytest.Fails(t, func(t testing.TB) {
		// The readiness check is a way to learn of the exit without Wait, which would expect it.
		o := app("print", "out of memory", "exit", "2")
		o.Ready = func(ctx context.Context, _ *process.Service) error { <-ctx.Done(); return nil }
		process.Start(t, o)
	}, "exited with code 2 during the test", "out of memory")
}

func TestAScriptCanSignalItsGroupAndRedirectToStderr(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "script"), []byte("echo one; echo two >/dev/stderr; kill -9 0\n"), 0o600))
	p := process.Start(t, process.Options{Command: []string{"sh", "script"}, Dir: dir})
	if code, err := p.Wait(t.Context()); code != 137 || err != nil || logs(t, p) != "one\ntwo\n" {
		t.Errorf("Wait = %d, %v, and it printed %q", code, err, logs(t, p))
	}
}

func TestAKilledMonitorIsReportedAndItsSessionIsEnded(t *testing.T) {
	t.Parallel()
	// The pipe's last writer is the script's child, so its end shows that the child is gone.
	fifo := filepath.Join(t.TempDir(), "fifo")
	expect.NoError(t, syscall.Mkfifo(fifo, 0o600))
	spytest.Fails(t, func(t testing.TB) {
		script := `sleep 3600 >"$0" & until [ -e "$0.go" ]; do sleep 0.01; done; kill -9 $PPID; wait`
		process.Start(t, process.Options{Command: []string{"sh", "-c", script, fifo}})
		pipe, err := os.Open(fifo)
		expect.NoError(t, err)
		defer pipe.Close()
		expect.NoError(t, os.WriteFile(fifo+".go", nil, 0o600))
		_, err = io.ReadAll(pipe)
		expect.NoError(t, err)
	}, "monitor died")
}
