package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/internal/cli"
	"github.com/zukhruf-testing/zukhruf/internal/db/datafolder"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestMain(m *testing.M) {
	os.Exit(zukhruf.Main(m, func(t testing.TB) {
		// The run begins before any test moves the state folder.
		if _, err := run.Current(); err != nil {
			t.Fatal(err)
		}
	}))
}

// command requires a status, and output that says each of want.
func command(t testing.TB, line string, status int, want ...string) string {
	t.Helper()
	var output strings.Builder
	got := cli.Main(strings.Fields(line), &output, &output)
	if got != status || slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(output.String(), w) }) {
		t.Errorf("zukhruf %s gave status %d, want %d and %q:\n%s", line, got, status, want, &output)
	}
	return output.String()
}

func recordDir(id string) string {
	return filepath.Join(os.Getenv("XDG_STATE_HOME"), "zukhruf-testing", "docker-runs", id)
}

// record writes the record of a run that holds no lock, and returns its folder.
func record(t testing.TB, host, id string, version int, notes ...run.Note) string {
	dir := recordDir(id)
	expect.NoError(t, os.MkdirAll(dir, 0o700))
	expect.NoError(t, os.WriteFile(dir+"/lock", nil, 0o600))
	expect.NoError(t, os.WriteFile(dir+"/run.json", fmt.Appendf(nil, `{"version":%d,"id":%q,"project":"/a/project"}`, version, id), 0o600))
	for _, note := range notes {
		note.Endpoint.Host = host
		data, err := json.Marshal(note)
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile(filepath.Join(dir, run.RandomID()+string(note.Stage)), data, 0o600))
	}
	return dir
}

// world is an engine, a state folder and a temporary folder that hold one of everything.
type world struct {
	t   *testing.T
	api client.APIClient
}

const (
	liveRun, deadRun, newerRun = "000000000000000a", "000000000000000b", "000000000000000c"
	oldRun, youngRun           = "000000000000000d", "000000000000000e"
)

func newWorld(t *testing.T) world {
	server := emulator.Start(t, emulator.Options{})
	t.Setenv("DOCKER_HOST", server.Host)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	e := docker.Default(t)
	e.Run(t, docker.Options{Image: "busybox", Command: []string{"true"}})
	w := world{t, engine.Of(e).API()}

	create := func(name string, labels map[string]string) {
		_, err := w.api.ContainerCreate(t.Context(), client.ContainerCreateOptions{Name: name, Config: &container.Config{Image: "busybox", Cmd: []string{"true"}, Labels: labels}})
		expect.NoError(t, err)
	}
	sharedLabels := func(format string) map[string]string {
		return map[string]string{label.Shared: "1", label.Config: "f", label.Format: format}
	}
	create("young", label.OfRun(youngRun))
	expect.NoError(t, server.SetClock(service.ClockChange{Advance: -48 * time.Hour}))
	create("old", label.OfRun(oldRun))
	create("live", label.OfRun(liveRun))
	create("dead", label.OfRun(deadRun))
	create("kept", label.OfRun(deadRun))
	create("newer-record", label.OfRun(newerRun))
	create("newer-labels", map[string]string{label.Run: oldRun, label.Format: "2"})
	create("idle-server", sharedLabels("1"))
	create("used-server", sharedLabels("1"))
	create("newer-server", sharedLabels("2"))
	create("zukhruf-testing-somebody-elses", nil)

	lock := flock.New(record(t, server.Host, liveRun, 1, run.Note{Stage: run.Made, Kind: run.Shared, Name: "used-server"}) + "/lock")
	expect.NoError(t, lock.RLock())
	t.Cleanup(func() { expect.NoError(t, lock.Close()) })
	record(t, server.Host, deadRun, 1,
		run.Note{Stage: run.Made, Kind: run.Container, Name: "dead"},
		run.Note{Stage: run.Kept, Kind: run.Container, Name: "kept", Test: "TestThatFailed"})
	record(t, server.Host, newerRun, 2)

	folder, err := datafolder.Begin(t.Context(), engine.Of(e), "key", datafolder.Image{Name: "postgres:18"}, "secret")
	expect.NoError(t, err)
	_, err = folder.Complete(t.Context())
	expect.NoError(t, err)
	return w
}

func (w world) containers() (names []string) {
	list, err := w.api.ContainerList(w.t.Context(), client.ContainerListOptions{All: true})
	expect.NoError(w.t, err)
	for _, c := range list.Items {
		names = append(names, c.Names[0][1:])
	}
	return names
}

func TestPruneRemovesOnlyWhatItIsAskedTo(t *testing.T) {
	for flags, want := range map[string]string{
		"":                "dead kept",
		"-servers":        "dead idle-server kept",
		"-older-than 24h": "dead kept old",
		"-older-than 72h": "dead kept",
		"-dry-run -servers -caches -older-than 1h": "",
	} {
		t.Run(flags, func(t *testing.T) {
			w := newWorld(t)
			before := w.containers()
			command(t, "prune "+flags, 0, "dead run "+deadRun)
			after := w.containers()
			removed := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) })
			if got := strings.Join(slices.Sorted(slices.Values(removed)), " "); got != want {
				t.Errorf("it removed %q, want %q", got, want)
			}
			command(t, "ps", 0, "postgres:18")
		})
	}
}

func TestAServerThatCannotBeAskedStaysAndHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	labels := sharedserver.Labels("broken", inventory.Scripts{List: "exit 1"}, 0)
	labels[label.Shared], labels[label.Config] = "1", "f"
	_, err := w.api.ContainerCreate(t.Context(), client.ContainerCreateOptions{Name: "broken", Config: &container.Config{Image: "busybox", Cmd: []string{"server"}, Labels: labels}})
	expect.NoError(t, err)
	_, err = w.api.ContainerStart(t.Context(), "broken", client.ContainerStartOptions{})
	expect.NoError(t, err)
	// A server that is starting or stopping fails in the same way.
	command(t, "ps", 0, "not answering", "unknown", "error: listing the databases", "idle")
	command(t, "ps -json", 0, `"unlisted": "listing the databases`)
	command(t, "prune", 0)
	command(t, "prune -older-than 24h", 1, "no run was judged by its age")
	command(t, "prune -servers", 1, "listing the databases")
	if left := w.containers(); !slices.Contains(left, "broken") || !slices.Contains(left, "old") || slices.Contains(left, "idle-server") {
		t.Errorf("it left %q", left)
	}
}

func TestPruneRemovesCachesOnRequest(t *testing.T) {
	newWorld(t)
	command(t, "prune -caches", 0, "removed cached data folder")
	command(t, "ps", 0, "No cached data folders.", "No kept fixtures.", "idle") // an idle server goes only with -servers
	command(t, "prune -caches", 0, "Nothing to remove.")
}

func TestPsShowsServersRunsAndKeptFixtures(t *testing.T) {
	newWorld(t)
	text := command(t, "ps", 0, "in use", "idle", liveRun+"  live", deadRun+"  dead", "container: 2", "/a/project", "TestThatFailed")
	var got struct {
		Servers []struct{ Idle bool }
		Runs    []struct{ ID, State string }
		Kept    []struct{ Kind, Name, Run string }
	}
	data := command(t, "ps -json", 0)
	expect.NoError(t, json.Unmarshal([]byte(data), &got))
	want := fmt.Sprintf("{[{false} {true}] [{%s live} {%s dead} {%s unrecorded} {%s unrecorded}] [{container kept %[2]s}]}", liveRun, deadRun, oldRun, youngRun)
	if fmt.Sprint(got) != want || strings.Contains(text+data, "secret") {
		t.Errorf("got  %v\nwant %s\n%s", got, want, data)
	}
}

// server creates a shared server that a project has described, and returns its id.
func (w world) server(name string) string {
	labels := label.OfShared()
	labels[label.Config], labels[label.Project], labels[label.Options], labels[label.Reason] = "f", "/the/shop", "Memory=5", "its schema\nmakes a role"
	created, err := w.api.ContainerCreate(w.t.Context(), client.ContainerCreateOptions{Name: name, Config: &container.Config{Image: "busybox", Cmd: []string{"true"}, Labels: labels}})
	expect.NoError(w.t, err)
	return created.ID
}

func (w world) retire(id, name string) {
	_, err := w.api.ContainerRename(w.t.Context(), id, client.ContainerRenameOptions{NewName: name + label.RetiredInfix + id[:12]})
	expect.NoError(w.t, err)
}

func TestPsDescribesEachServerAndPruneRemovesAChosenOne(t *testing.T) {
	w := newWorld(t)
	chosen, used, unused := w.server("chosen"), w.server(""), w.server("")
	w.retire(used, "used-server")
	w.retire(unused, "idle-server")
	text := command(t, "ps", 0)
	for id, use := range map[string]string{chosen: "idle", used: "in use, retired", unused: "idle, retired"} {
		if !regexp.MustCompile(id[:12] + ".*  " + use + "  .*\n  project: /the/shop\n  options: Memory=5\n  reason: its schema makes a role\n").MatchString(text) {
			t.Errorf("server %.12s is not described, or not as %q:\n%s", id, use, text)
		}
	}

	before := w.containers()
	command(t, "prune -server "+used[:12], 1, "tests are using it (run "+liveRun+", in /a/project)")
	command(t, "prune -server nothing", 1, `no shared server has an id that starts with "nothing"`)
	command(t, "prune -server "+chosen+" -servers", 1, "goes with no flag but -dry-run")
	command(t, "prune -server=", 2, "give one id")
	command(t, "prune -dry-run -server "+chosen, 0, "would remove shared server "+chosen[:12])
	command(t, "prune -server "+chosen[:8], 0, "removed shared server "+chosen[:12])
	if want := slices.DeleteFunc(before, func(name string) bool { return name == "chosen" }); !slices.Equal(w.containers(), want) {
		t.Errorf("it left %q, want %q", w.containers(), want)
	}

	// Among 17 ids, two start with the same hex digit.
	for seen := map[string]bool{}; ; {
		first := w.server("")[:1]
		if seen[first] {
			command(t, "prune -server "+first, 1, "give more of it")
			break
		}
		seen[first] = true
	}
}

func TestKeptDatabasesAreListedAndChosenByNameOrTest(t *testing.T) {
	newWorld(t)
	host := os.Getenv("DOCKER_HOST")
	command(t, "connect", 1, "no database is kept")
	kept := func(name, test string, age time.Duration) run.Note {
		return run.Note{Stage: run.Kept, Kind: run.Database, Name: name, Test: test, Written: time.Now().Add(-age), Access: &run.Access{
			URL: "db://" + name, Forward: "ssh -N " + name, Container: "gone", Client: []string{"client"},
		}}
	}
	record(t, host, "00000000000000f1", 1, kept("earlier", "TestAgain", time.Hour), kept("left", "TestTwo", 0), kept("right", "TestTwo", 0))
	record(t, host, "00000000000000f2", 1, kept("later", "TestAgain", time.Minute),
		run.Note{Stage: run.Made, Kind: run.Database, Name: "interrupted"},
		run.Note{Stage: run.Kept, Kind: run.Database, Name: "first-release", Test: "TestOld"})

	text := command(t, "ps", 0, "first-release", "db://later (after running ssh -N later)\n")
	text += command(t, "prune -dry-run", 0, "kept database later of TestAgain", "kept database first-release of TestOld")
	if strings.Contains(text, "interrupted") {
		t.Errorf("a database that was not kept is listed:\n%s", text)
	}
	command(t, "connect", 1, "name one of these", "earlier  TestAgain", "left  TestTwo")
	command(t, "connect TestTwo", 1, "name one of these", "left  TestTwo", "right  TestTwo")
	command(t, "connect TestNone", 1, `"TestNone" is neither`)
	command(t, "connect TestOld", 1, "an earlier release kept")
	command(t, "connect TestAgain", 1, "the newest of the 2", "the server of database later is not running")
	command(t, "connect earlier", 1, "the server of database earlier is not running")
	command(t, "connect earlier -c", 2, "put -- before")
}

func TestPruneWaitsForAReaperButNotForTests(t *testing.T) {
	newWorld(t)
	const id = "00000000000000f1"
	lock := flock.New(record(t, os.Getenv("DOCKER_HOST"), id, 1, run.Note{Stage: run.Kept, Kind: run.Volume, Name: "v", Test: "TestJustNow"}) + "/lock")
	expect.NoError(t, lock.RLock())
	command(t, "prune", 0, "left live run "+id+": its kept fixtures")
	expect.NoError(t, errors.Join(lock.Unlock(), lock.Lock()))
	time.AfterFunc(200*time.Millisecond, func() { _ = lock.Close() })
	command(t, "prune", 0, "removed dead run "+id, "kept volume v of TestJustNow")
}

func TestPruneWaitsForAReaperThatStartsAfterIt(t *testing.T) {
	newWorld(t)
	const id = "00000000000000f2"
	server := emulator.Start(t, emulator.Options{})
	var reaper sync.Once
	// The reaper takes the lock when prune first asks the engine.
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reaper.Do(func() {
			lock := flock.New(filepath.Join(recordDir(id), "lock"))
			if err := lock.Lock(); err != nil {
				t.Error(err)
			}
			time.AfterFunc(500*time.Millisecond, func() { _ = lock.Close() })
		})
		server.ServeHTTP(w, r)
	}))
	defer front.Close()
	host := "tcp://" + front.Listener.Addr().String()
	t.Setenv("DOCKER_HOST", host)
	record(t, host, id, 1, run.Note{Stage: run.Kept, Kind: run.Volume, Name: "v", Test: "TestJustNow"})
	command(t, "prune", 0, "removed dead run "+id, "kept volume v of TestJustNow")
}

func TestDoctorSaysWhichEngineAndWhatToDo(t *testing.T) {
	newWorld(t)
	command(t, "doctor", 0, "because DOCKER_HOST is set", "It is the emulator")
	t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/none")
	command(t, "doctor", 1, "does not answer", "Start the engine")
	command(t, "ps", 1, "none answers", deadRun)
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("DOCKER_CONTEXT", "lost")
	command(t, "doctor", 1, `DOCKER_CONTEXT names the context "lost"`)
}

func TestAMistakeInTheArgumentsIsNamed(t *testing.T) {
	command(t, "", 2, "usage:")
	command(t, "pss", 2, `no command "pss"`)
	command(t, "prune everything", 2, `got "everything"`)
	command(t, "prune -older-than 0s", 2, "must be longer")
	command(t, "prune -h", 0, "-dry-run")
}

func TestARunWhoseEngineIsGoneIsLeftUntilPruneIsGivenAnAge(t *testing.T) {
	newWorld(t)
	const stranded, gone = "000000000000000f", "unix:///no/such/docker.sock"
	dir := record(t, gone, stranded, 1, run.Note{Stage: run.Made, Kind: run.Container, Name: "lost", Written: time.Now().Add(-48 * time.Hour)})
	for _, line := range []string{"prune", "prune -older-than 72h"} {
		command(t, line, 0, "left the dead runs on "+gone, "-older-than")
	}
	command(t, "prune -older-than 24h", 0, "removed dead run "+stranded)
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the record is still there (%v)", err)
	}
}
