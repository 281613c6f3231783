//go:build unix

package run_test

// These tests start real processes and end them. They run on the emulator and,
// with the engine tag, on a real engine.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf"
	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

var within = flag.Duration("within", time.Minute, "how soon after its end a run must be gone")

var (
	eng            *engine.Engine
	supervisor     string // the built commands
	zukhrufCommand string
	subject        string // the built test binary of testdata/subject
	states         string // the parent of each user's state folder
)

func TestMain(m *testing.M) {
	os.Exit(zukhruf.Main(m, func(t testing.TB) {
		eng = provide(t)
		// With its image present, a subject's first create is the one that succeeds.
		docker.At(t, eng.Endpoint().Host).Run(t, docker.Options{Image: "busybox:latest", Command: []string{"true"}})
		dir := t.TempDir()
		expect.NoError(t, os.Chmod(dir, 0o755))
		states = expect.Value(os.MkdirTemp("", "states"))(t)
		t.Cleanup(func() { _ = os.RemoveAll(states) })
		expect.NoError(t, os.Chmod(states, 0o755))
		supervisor, zukhrufCommand, subject = dir+"/zukhruf-docker-tests", dir+"/zukhruf", dir+"/subject"
		for _, args := range [][]string{
			{"build", "-o", dir, "../../cmd/zukhruf-docker-tests", "../../cmd/zukhruf"},
			{"test", "-c", "-tags=" + subjectTags, "-o", subject, "./testdata/subject"},
		} {
			if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
				t.Fatalf("go %s: %v\n%s", args[0], err, output)
			}
		}
	}))
}

// user is somebody with a state folder, and so runs, of their own.
type user struct {
	t     *testing.T
	state string
	env   []string
}

func newUser(t *testing.T, env ...string) *user {
	state, err := os.MkdirTemp(states, "")
	expect.NoError(t, err)
	// A watchdog may still be at work in it, so its removal is no part of the test. If
	// that watchdog makes the folder again, it goes with its parent at the end.
	t.Cleanup(func() { _ = os.RemoveAll(state) })
	// A go test that is killed leaves its work folder in GOTMPDIR.
	return &user{t, state, slices.Concat(os.Environ(), engineEnv(), []string{"XDG_STATE_HOME=" + state, "GOTMPDIR=" + state, run.IDVariable + "=", run.DirVariable + "="}, env)}
}

func (u *user) recordsDir() string { return filepath.Join(u.state, "zukhruf-testing", "docker-runs") }

func (u *user) records() []string {
	records, _ := filepath.Glob(filepath.Join(u.recordsDir(), "*"))
	return records
}

func (u *user) wantNoRecords() {
	u.t.Helper()
	expect.Within(u.t, time.Minute, func() error {
		if records := u.records(); len(records) > 0 {
			return fmt.Errorf("records are left: %v", records)
		}
		return nil
	})
}

// wantReaped waits for the user's records to go, and then wants nothing left of the run.
func (u *user) wantReaped(id string) {
	t := u.t
	t.Helper()
	u.wantNoRecords()
	if things := labelled(t, eng.API(), label.Run+"="+id); len(things) > 0 {
		t.Errorf("the run left %q", things)
	}
	// A create makes a missing volume anew, with no labels.
	volumes, err := eng.API().VolumeList(t.Context(), client.VolumeListOptions{Filters: client.Filters{}.Add("name", id)})
	expect.NoError(t, err)
	for _, v := range volumes.Items {
		t.Errorf("the run left the volume %s", v.Name)
		expect.NoError(t, eng.RemoveVolume(t.Context(), v.Name))
	}
}

// The ways to run one test of the subject.
func direct(test string, flags ...string) []string {
	return append([]string{subject, "-test.timeout=10m", "-test.run=^" + test + "$"}, flags...)
}
func plain(test string, flags ...string) []string {
	return slices.Concat([]string{"go", "test", "-vet=off", "-tags=" + subjectTags, "-run=^" + test + "$"}, flags, []string{"./testdata/subject"})
}
func supervised(test string, flags ...string) []string {
	return append([]string{supervisor}, plain(test, flags...)[2:]...)
}

type process struct {
	*exec.Cmd
	user   *user
	dir    string
	output bytes.Buffer
	wait   func() int

	Pid  int // the test binary's
	Made struct{ Run, Container, Directory, Server, Database string }
}

func (u *user) prepare(command []string, env ...string) *process {
	p := &process{Cmd: exec.Command(command[0], command[1:]...), user: u, dir: u.t.TempDir()}
	p.Env = slices.Concat(u.env, env, []string{"SUBJECT=" + p.dir})
	p.Stdout, p.Stderr = &p.output, &p.output
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell would
	// This returns only when the output pipe closes, so it shows that no helper process holds it.
	p.wait = sync.OnceValue(func() int {
		_ = p.Wait()
		return p.ProcessState.ExitCode()
	})
	return p
}

func (p *process) start() *process {
	expect.NoError(p.user.t, p.Start())
	p.user.t.Cleanup(func() {
		p.order("exit")
		p.wait()
		if p.user.t.Failed() {
			p.user.t.Logf("the output of %v:\n%s", p.Args, &p.output)
		}
	})
	return p
}

// run returns the command's exit status and output.
func (u *user) run(command []string, env ...string) (int, string) {
	p := u.prepare(command, env...).start()
	return p.wait(), p.output.String()
}

// held waits until TestHold has acquired everything.
func (p *process) held() *process {
	p.user.t.Helper()
	expect.NoError(p.user.t, p.awaitReport())
	return p
}

func (p *process) awaitReport() error {
	exited := make(chan struct{})
	go func() { p.wait(); close(exited) }()
	return async.Timebox(p.user.t.Context(), func(context.Context) error {
		// Looked at first, since it may report and then exit at any moment.
		var ended bool
		select {
		case <-exited:
			ended = true
		default:
		}
		data, _ := os.ReadFile(filepath.Join(p.dir, "report"))
		if err := json.Unmarshal(data, p); !ended {
			return err
		} else if err != nil {
			return async.Permanent(errors.New("the subject ended before it had acquired everything"))
		}
		return nil
	}, async.Options{Timeout: 3 * time.Minute, Interval: 10 * time.Millisecond})
}

// holdWithTimeout finds a go test -timeout that is long enough to acquire
// everything, which on a busy machine may be any length.
func (u *user) holdWithTimeout(command func(string, ...string) []string, env ...string) *process {
	u.t.Helper()
	for timeout := 4 * time.Second; ; timeout *= 2 {
		p := u.prepare(command("TestHold", "-timeout="+timeout.String()), env...).start()
		err := p.awaitReport()
		if err == nil {
			return p
		} else if timeout > time.Minute {
			u.t.Fatal(err)
		}
	}
}

func (u *user) hold(command []string, env ...string) *process {
	u.t.Helper()
	return u.prepare(command, env...).start().held()
}

func (p *process) order(what string) {
	expect.NoError(p.user.t, os.WriteFile(filepath.Join(p.dir, "order"), []byte(what), 0o644))
}

// processes maps the pid of each process to its parent's and its arguments.
func processes(t *testing.T) (parents map[int]int, args map[int]string) {
	listing, err := exec.Command("ps", "-A", "-ww", "-o", "pid=,ppid=,args=").Output()
	expect.NoError(t, err)
	parents, args = map[int]int{}, map[int]string{}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		pid, _ := strconv.Atoi(fields[0])
		parents[pid], _ = strconv.Atoi(fields[1])
		args[pid] = strings.Join(fields[2:], " ")
	}
	return parents, args
}

// killTree does what an IDE's stop button does.
func (p *process) killTree() {
	parents, _ := processes(p.user.t)
	tree := []int{p.Process.Pid}
	for i := 0; i < len(tree); i++ {
		for pid, parent := range parents {
			if parent == tree[i] {
				tree = append(tree, pid)
			}
		}
	}
	for _, pid := range tree {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// watchdogs returns those of this user's runs.
func (u *user) watchdogs() (pids []int) {
	_, args := processes(u.t)
	for pid, command := range args {
		if strings.HasPrefix(command, "zukhruf-watchdog "+u.recordsDir()+"/") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (u *user) wantNoWatchdog() {
	u.t.Helper()
	expect.Within(u.t, time.Minute, func() error {
		if pids := u.watchdogs(); len(pids) > 0 {
			return fmt.Errorf("the watchdogs %v live on", pids)
		}
		return nil
	})
}

// labelled asks the engine, not the reaper, what has a label.
func labelled(t *testing.T, api client.APIClient, filter string) (things []string) {
	filters := client.Filters{}.Add("label", filter)
	containers, err1 := api.ContainerList(t.Context(), client.ContainerListOptions{All: true, Filters: filters})
	volumes, err2 := api.VolumeList(t.Context(), client.VolumeListOptions{Filters: filters})
	networks, err3 := api.NetworkList(t.Context(), client.NetworkListOptions{Filters: filters})
	expect.NoError(t, errors.Join(err1, err2, err3))
	for _, c := range containers.Items {
		things = append(things, string(c.State)+" container")
	}
	return slices.Concat(things, slices.Repeat([]string{"volume"}, len(volumes.Items)), slices.Repeat([]string{"network"}, len(networks.Items)))
}

// remains lists what there is of all that the process acquired.
func (p *process) remains() []string {
	things := labelled(p.user.t, eng.API(), label.Run+"="+p.Made.Run)
	if _, err := os.Stat(p.Made.Directory); err == nil {
		things = append(things, "directory")
	}
	if p.Made.Database != "" && len(things) == 0 && hasDatabase(p.user.t, p.Made.Server, p.Made.Database) {
		things = append(things, "database")
	}
	return things
}

func (p *process) wantGone() {
	p.user.t.Helper()
	began := time.Now()
	expect.Within(p.user.t, *within, func() error {
		if things := p.remains(); len(things) > 0 {
			return fmt.Errorf("the run left %q", things)
		}
		return nil
	})
	p.user.t.Logf("gone after %v", time.Since(began).Round(time.Millisecond))
}

func (p *process) wantWhole() {
	p.user.t.Helper()
	things := p.remains()
	for _, want := range []string{"running container", "volume", "directory"} {
		if !slices.Contains(things, want) {
			p.user.t.Errorf("the run has no %s, only %q", want, things)
		}
	}
	if p.Made.Database != "" && !hasDatabase(p.user.t, p.Made.Server, p.Made.Database) {
		p.user.t.Error("the run has no database")
	}
}
