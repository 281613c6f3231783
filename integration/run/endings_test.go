//go:build unix

package run_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestNoEndingLeavesAnythingOrTouchesALiveRun(t *testing.T) {
	t.Parallel()
	ordering := func(order string) func(*process) { return func(p *process) { p.order(order) } }
	// A terminal signals the whole foreground group.
	signalling := func(sig syscall.Signal) func(*process) {
		return func(p *process) { _ = syscall.Kill(-p.Process.Pid, sig) }
	}
	endings := []struct {
		name   string
		end    func(*process)
		status int // the supervisor's
	}{
		{name: "failure", end: ordering("fail"), status: 1},
		{name: "panic", end: ordering("panic"), status: 1},
		{name: "os.Exit", end: ordering("exit"), status: 1},
		{name: "timeout", end: func(p *process) { p.wait() }, status: 1},
		{name: "INT", end: signalling(syscall.SIGINT), status: 130},
		{name: "TERM", end: signalling(syscall.SIGTERM), status: 143},
		{name: "HUP", end: signalling(syscall.SIGHUP), status: 129},
		{name: "KILL of the test", end: func(p *process) { _ = syscall.Kill(p.Pid, syscall.SIGKILL) }, status: 1},
		{name: "KILL of the group", end: signalling(syscall.SIGKILL), status: -1},
		{name: "KILL of the tree", end: (*process).killTree, status: -1},
	}
	owner := newUser(t, "SUBJECT_DATABASE=1")
	live := owner.hold(direct("TestHold"))
	t.Run("endings", func(t *testing.T) {
		for mode, command := range map[string]func(string, ...string) []string{"supervised": supervised, "plain": plain} {
			for _, ending := range endings {
				if !realEngine && ending.name != "INT" && ending.name != "KILL of the tree" {
					continue // each costs a whole go test, and the engine suite has them all
				}
				t.Run(mode+"/"+ending.name, func(t *testing.T) {
					t.Parallel()
					u := &user{t, owner.state, owner.env}
					var p *process
					if ending.name == "timeout" {
						p = u.holdWithTimeout(command, "SUBJECT_NETWORK=1")
					} else {
						p = u.hold(command("TestHold"), "SUBJECT_NETWORK=1")
					}
					ending.end(p)
					p.wantGone()
					if status := p.wait(); status == 0 || mode == "supervised" && status != ending.status {
						t.Errorf("the exit status is %d, want %d", status, ending.status)
					}
					if ending.name == "timeout" {
						expect.Contains(t, p.output.String(), "test timed out")
					}
				})
			}
		}
	})
	live.wantWhole()
	live.order("pass")
	if status := live.wait(); status != 0 || !strings.HasPrefix(live.output.String(), "PASS\n") {
		t.Errorf("the live run ended with status %d", status)
	}
	live.wantGone()
	owner.wantNoRecords()
	owner.wantNoWatchdog()
}

func TestTheNextRunClearsUpAfterAKilledReaper(t *testing.T) {
	t.Parallel()
	for mode, commands := range map[string][2][]string{
		"supervised": {supervised("TestHold"), supervised("NoTest")},
		"plain":      {direct("TestHold"), direct("TestOne")},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "SUBJECT_DATABASE=1")
			p := u.hold(commands[0])
			for _, pid := range u.watchdogs() {
				expect.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
			}
			p.killTree()
			p.wait()
			p.wantWhole()
			// Two at once, from another folder: only one may claim the dead run.
			var next []*process
			for range 2 {
				n := u.prepare(commands[1])
				if mode == "plain" {
					n.Dir = t.TempDir()
				}
				next = append(next, n.start())
			}
			for _, n := range next {
				if status := n.wait(); status != 0 || strings.Contains(n.output.String(), "warning") {
					t.Errorf("the next run ended with status %d", status)
				}
			}
			if things := p.remains(); len(things) > 0 {
				t.Errorf("the next run left %q", things)
			}
			u.wantNoRecords()
		})
	}
}

func TestWhatAnotherAPILabelsIsReaped(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	status, output := u.run(append(direct("TestLabels"), "-test.v"))
	_, id, found := strings.Cut(output, "run=")
	if status != 0 || !found {
		t.Fatalf("status %d", status)
	}
	u.wantReaped(id[:16])
}

func TestAnUnchangedPackageStaysCachedUnderTheSupervisor(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, wantCached := range []bool{false, true} {
		status, output := u.run(supervised("TestOne"))
		if status != 0 || strings.Contains(output, "(cached)") != wantCached || !strings.HasPrefix(output, "ok") || strings.Count(output, "\n") != 1 {
			t.Errorf("status %d, want 0 and one line, cached: %v", status, wantCached)
		}
	}
	if records := u.records(); len(records) > 0 {
		t.Errorf("the supervisor left %v", records)
	}
}

func TestAPassOnTheEmulatorIsNeverReplayed(t *testing.T) {
	t.Parallel()
	u := newUser(t, "DOCKER_HOST=unix://"+t.TempDir()+"/none")
	for range 2 {
		if status, output := u.run(supervised("TestOne", "-emulate")); status != 0 || strings.Contains(output, "(cached)") {
			t.Errorf("status %d, want 0 and no cached result", status)
		}
	}
	status, output := u.run(supervised("TestOne"))
	if status != 1 {
		t.Errorf("with no engine the status is %d", status)
	}
	expect.Contains(t, output, "Docker is required for container-backed tests", "/none")
	if strings.Contains(output, "zukhruf-docker-tests:") {
		t.Error("the supervisor needed the engine too")
	}
	u.wantNoRecords()
}
