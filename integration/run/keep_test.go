//go:build unix

package run_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const keepFailed = "ZUKHRUF_TESTING_KEEP=failed"

// inItsFolder is supervised as from the package's folder, where go test does not
// wait for the test's output to close.
func inItsFolder(test string, flags ...string) []string {
	command := supervised(test, flags...)
	return append([]string{command[0], "-C", "testdata/subject"}, command[1:len(command)-1]...)
}

// pruneAll repeats prune, which passes over a run that kept nothing while its watchdog is at work.
func (u *user) pruneAll() {
	u.t.Helper()
	expect.NoError(u.t, async.Timebox(u.t.Context(), func(context.Context) error {
		if len(u.records()) == 0 {
			return nil
		}
		if status, output := u.run([]string{zukhrufCommand, "prune"}); status != 0 {
			return async.Permanent(errors.New(output))
		}
		return errors.New("a record is left")
	}, async.Options{Timeout: 3 * time.Minute, Interval: 50 * time.Millisecond, Backoff: 2, MaxInterval: 2 * time.Second}))
}

func TestAFailedTestsFixturesAreKeptHoweverItFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command func(string, ...string) []string
		order   string
	}{
		"supervised failure":         {supervised, "fail"},
		"panic in the test":          {direct, "panic here"},
		"panic in another goroutine": {direct, "panic"},
		"supervised panic":           {inItsFolder, "panic"},
		"QUIT":                       {direct, "QUIT"},
		"timeout":                    {plain, "timeout"},
		"supervised timeout":         {supervised, "timeout"},
	} {
		if !realEngine && c.order == "timeout" {
			continue // each takes seconds, and the engine suite has them
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "SUBJECT_DATABASE=1", "SUBJECT_OUTPUT=1", "TMPDIR="+t.TempDir())
			var p *process
			switch c.order {
			case "timeout":
				p = u.holdWithTimeout(func(test string, flags ...string) []string {
					u.pruneAll() // an attempt whose timeout was too short has failed, and kept its fixtures
					return c.command(test, flags...)
				}, keepFailed)
			case "QUIT":
				p = u.hold(c.command("TestHold"), keepFailed)
				expect.NoError(t, syscall.Kill(-p.Process.Pid, syscall.SIGQUIT))
			default:
				p = u.hold(c.command("TestHold"), keepFailed)
				p.order(c.order)
			}
			p.wait()
			output := p.output.String()
			expect.Contains(t, output, "kept container", "docker --host", "kept volume", "kept directory "+p.Made.Directory+"\n", "zukhruf prune", "the failed test's output")
			if strings.Contains(output, "the passed test's output") || strings.Contains(output, keepFailed) {
				t.Errorf("it says too much:\n%s", output)
			}
			_, listed := u.run([]string{zukhrufCommand, "prune", "-dry-run"}) // it waits for the watchdog
			u.run(direct("TestOne"))
			p.wantWhole()
			if strings.Count(listed, "kept container") != 2 || strings.Contains(listed, "passes") {
				t.Errorf("want the failed test's two containers, and none of its subtest that passed:\n%s", listed)
			}
			if p.Made.Database != "" {
				expect.Contains(t, output, "zukhruf connect "+p.Made.Database)
				expect.Contains(t, listed, "kept database "+p.Made.Database+" of TestHold")
			}

			u.pruneAll()
			p.wantGone()
		})
	}
}

func TestACrashShowsOutputAndKeepsNothingUnlessAsked(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"panic here", "panic"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "SUBJECT_DATABASE=1", "SUBJECT_OUTPUT=1", "ZUKHRUF_TESTING_KEEP=")
			p := u.hold(direct("TestHold"))
			p.order(order)
			p.wait()
			for text, want := range map[string]int{"the failed test's output": 1, keepFailed: 1, "the passed test's output": 0, "kept ": 0} {
				if got := strings.Count(p.output.String(), text); got != want {
					t.Errorf("it says %q %d times, want %d", text, got, want)
				}
			}
			p.wantGone()
			u.wantNoRecords()
		})
	}
}

func TestATestThatDoesNotFailKeepsNothing(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*process){
		"passed":  func(p *process) { p.order("pass") },
		"os.Exit": func(p *process) { p.order("exit") },
		"INT":     func(p *process) { _ = syscall.Kill(-p.Process.Pid, syscall.SIGINT) },
		"KILL":    func(p *process) { _ = syscall.Kill(p.Pid, syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "SUBJECT_DATABASE=1", "SUBJECT_OUTPUT=1", keepFailed)
			p := u.hold(direct("TestHold"))
			end(p)
			p.wait()
			if output := strings.TrimPrefix(p.output.String(), "PASS\n"); output != "" {
				t.Errorf("it printed %q", output)
			}
			p.wantGone()
			u.wantNoRecords()
		})
	}
}

func TestAnUnknownValueOfTheKeepVariableStopsTheTests(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{direct("TestOne"), supervised("TestOne")} {
		status, output := newUser(t).run(command, "ZUKHRUF_TESTING_KEEP=true")
		if status != 1 || strings.Count(output, `ZUKHRUF_TESTING_KEEP is "true": set it to "failed"`) != 1 {
			t.Errorf("%s gave status %d:\n%s", filepath.Base(command[0]), status, output)
		}
	}
}
