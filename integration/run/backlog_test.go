//go:build unix

package run_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// backlog is what dead runs have left on the engine.
type backlog struct {
	runs, each int    // each run has this many containers, which were never started
	host       string // the engine's address in the notes
	notesOnly  bool   // the containers are not there
}

// leave writes the records under a state folder, and returns them.
func (l backlog) leave(t testing.TB, state string) []run.Record {
	docker.At(t, eng.Endpoint().Host).Run(t, docker.Options{Image: "busybox:latest", Command: []string{"true"}}) // pulls it
	records := make([]run.Record, l.runs)
	var creates []client.ContainerCreateOptions
	for i := range records {
		id := run.RandomID()
		dir := filepath.Join(state, "zukhruf-testing", "docker-runs", id)
		records[i] = run.Record{ID: id, Dir: dir}
		expect.NoError(t, os.MkdirAll(dir, 0o700))
		expect.NoError(t, os.WriteFile(dir+"/lock", nil, 0o600))
		expect.NoError(t, os.WriteFile(dir+"/run.json", fmt.Appendf(nil, `{"version":1,"id":%q}`, id), 0o600))
		for range l.each {
			name := run.NamePrefix + id + "-" + run.RandomID()
			note, err := json.Marshal(run.Note{Kind: run.Container, Name: name, Written: time.Now(), Endpoint: engine.Endpoint{Host: l.host}})
			expect.NoError(t, err)
			expect.NoError(t, os.WriteFile(filepath.Join(dir, run.RandomID()+string(run.Made)), note, 0o600))
			creates = append(creates, client.ContainerCreateOptions{
				Name: name, Config: &container.Config{Image: "busybox:latest", Cmd: []string{"true"}, Labels: label.OfRun(id)},
			})
		}
	}
	if !l.notesOnly {
		expect.NoError(t, run.Each(creates, func(o client.ContainerCreateOptions) error {
			_, err := eng.API().ContainerCreate(t.Context(), o)
			return err
		}))
	}
	return records
}

func TestOneLookAtTheEngineServesAllDeadRuns(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{"recovery": direct("TestNothing"), "prune": {zukhrufCommand, "prune"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var looks atomic.Int32
			u := viaRelay(t, func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/networks") {
					looks.Add(1)
				}
				engine.ServeHTTP(w, r)
			})
			records := backlog{runs: 4, each: 1, host: strings.TrimPrefix(u.env[len(u.env)-1], "DOCKER_HOST=")}.leave(t, u.state)
			u.run(command, "TMPDIR="+t.TempDir())
			u.wantNoRecords()
			for _, r := range records {
				if things := labelled(t, eng.API(), label.Run+"="+r.ID); len(things) > 0 {
					t.Errorf("a run left %q", things)
				}
			}
			if looks.Load() > 2 { // prune surveys first
				t.Errorf("the engine was listed %d times", looks.Load())
			}
		})
	}
}

func TestManyRunsOnAnEngineThatIsAwayGiveAShortWarning(t *testing.T) {
	t.Parallel()
	host := "unix://" + t.TempDir() + "/none"
	u := newUser(t, "DOCKER_HOST="+host)
	backlog{runs: 30, each: 1, host: host, notesOnly: true}.leave(t, u.state)
	for want, command := range map[string][]string{"and 27 more": supervised("NoTest"), "left the dead runs on": {zukhrufCommand, "prune"}} {
		_, output := u.run(command, "TMPDIR="+t.TempDir())
		if expect.Contains(t, output, host, want); strings.Count(output, "\n") > 12 {
			t.Errorf("the warning is long:\n%s", output)
		}
	}
	if records := u.records(); len(records) != 30 {
		t.Errorf("%d records are left", len(records))
	}
}

// BenchmarkReap runs on the emulator or, with the engine tag, on the engine.
func BenchmarkReap(b *testing.B) {
	for _, containers := range []int{50, 500} {
		b.Run(fmt.Sprint("containers=", containers), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				record := backlog{runs: 1, each: containers, host: eng.Endpoint().Host}.leave(b, b.TempDir())[0]
				b.StartTimer()
				expect.NoError(b, record.Reap(b.Context(), run.Scope{}))
			}
		})
	}
}

// BenchmarkFirstAcquisition times a whole test process that finds stale records,
// each of a run with one container.
func BenchmarkFirstAcquisition(b *testing.B) {
	for _, c := range []struct {
		name string
		backlog
	}{
		{"none", backlog{}},
		{"this engine", backlog{runs: 100, host: eng.Endpoint().Host}},
		{"this engine", backlog{runs: 1000, host: eng.Endpoint().Host}},
		{"another that is away", backlog{runs: 100, host: "unix://" + b.TempDir() + "/none", notesOnly: true}},
		{"another that is away", backlog{runs: 1000, host: "unix://" + b.TempDir() + "/none", notesOnly: true}},
	} {
		c.each = 1
		b.Run(fmt.Sprintf("%s/records=%d", c.name, c.runs), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				state := b.TempDir()
				c.leave(b, state)
				cmd := exec.Command(subject, "-test.run=^TestOne$", "-test.v")
				cmd.Env = slices.Concat(os.Environ(), engineEnv(), []string{"XDG_STATE_HOME=" + state, run.IDVariable + "=", run.DirVariable + "="})
				b.StartTimer()
				if output, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(output), "warning") {
					b.Fatalf("%v: %s", err, output)
				}
			}
		})
	}
}
