// Package subject is the test suite that the tests of runs start, and end in
// every way that they can think of.
package subject

import (
	"encoding/json"
	"flag"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	_ "github.com/zukhruf-testing/zukhruf/integration/run/testdata/subject/early"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

const image = "busybox:latest"

var idle = docker.Options{Image: image, Command: []string{"sleep", "600"}}

// addDatabase is set where there is a real engine.
var addDatabase = func(testing.TB, map[string]string) {}

// TestHold acquires one of everything, reports it in $SUBJECT/report, and then
// does as $SUBJECT/order says.
func TestHold(t *testing.T) { hold(t) }

func hold(t testing.TB) {
	if self, _ := os.Executable(); os.Getenv("SUBJECT_DELETE") != "" {
		_ = os.Remove(self)
	}
	e := docker.Default(t)
	if os.Getenv("SUBJECT_CLOSE") != "" {
		_ = os.NewFile(3, "inherited").Close()
	}
	volume, directory := e.Volume(t), e.Directory(t)
	o := idle
	o.Mounts = []docker.Mount{{Source: volume.Name, Target: "/v"}, {Source: directory.Path, Target: "/d"}}
	if os.Getenv("SUBJECT_NETWORK") != "" {
		o.Networks = []docker.Link{{Network: e.Network(t).Name}}
	}
	c := e.Start(t, o)
	found, err := c.Inspect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	report := map[string]string{"Run": found.Config.Labels[label.Run], "Container": c.ID, "Directory": directory.Path}
	if os.Getenv("SUBJECT_DATABASE") != "" {
		addDatabase(t, report)
	}
	if os.Getenv("SUBJECT_OUTPUT") != "" {
		say := func(t testing.TB, text string) {
			if _, err := e.Start(t, docker.Options{Image: image, Command: []string{"echo", text}}).Wait(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		say(t, "the failed test's output")
		if !t.(*testing.T).Run("passes", func(t *testing.T) { say(t, "the passed test's output") }) {
			t.FailNow() // the deadline was too near
		}
	}
	if os.Getenv("SUBJECT_AS_ROOT") != "" {
		if _, err := c.Exec(t.Context(), "sh", "-c", "mkdir -p /d/a/b && touch /d/a/b/f && chmod 700 /d/a /d"); err != nil {
			t.Fatal(err)
		}
	}
	runtime.GC() // it must not close the watchdog's pipe
	runtime.GC()
	data, _ := json.Marshal(map[string]any{"Pid": os.Getpid(), "Made": report})
	dir := os.Getenv("SUBJECT")
	if err := os.WriteFile(dir+"/report", data, 0o644); err != nil {
		t.Fatal(err)
	}
	for ; ; time.Sleep(10 * time.Millisecond) {
		switch order, _ := os.ReadFile(dir + "/order"); strings.TrimSpace(string(order)) {
		case "pass":
			return
		case "fail":
			t.Fatal("as ordered")
		case "panic here":
			panic("as ordered")
		case "panic":
			go panic("as ordered") // on this goroutine, cleanups would run
			select {}
		case "exit":
			os.Exit(3)
		}
	}
}

// FuzzHold is TestHold in a fuzz worker. It holds before the first input,
// because Go ends a worker that spends ten seconds on one.
func FuzzHold(f *testing.F) {
	if flag.Lookup("test.fuzzworker").Value.String() == "true" {
		hold(f)
	}
	f.Fuzz(func(*testing.T, int) {})
}

// TestShare reuses a server of $SUBJECT_IMAGE.
func TestShare(t *testing.T) {
	name := os.Getenv("SUBJECT_IMAGE")
	docker.Default(t).Reuse(t, docker.Options{
		Image: name, Command: []string{"server"}, Labels: map[string]string{"image": name}, Port: 80, Ready: docker.ReadyExec("true"),
	})
}

// TestBuild builds one image, and is still building another when it is killed.
func TestBuild(t *testing.T) {
	for _, last := range []string{"", "RUN sleep 600"} {
		// The stages start alike, which the containerd image store handles worst.
		text := "FROM " + image + "\nCOPY Dockerfile /1\nCOPY Dockerfile /2\nFROM " + image + "\nCOPY Dockerfile /\n" + last
		docker.Default(t).Build(t, docker.BuildOptions{Context: fstest.MapFS{"Dockerfile": {Data: []byte(text)}}})
	}
}

// TestNothing only recovers.
func TestNothing(t *testing.T) { docker.Default(t) }

// TestOne is a small suite that passes.
func TestOne(t *testing.T) { docker.Default(t).Start(t, idle) }

// TestVolume is TestOne with a volume.
func TestVolume(t *testing.T) {
	e, o := docker.Default(t), idle
	o.Mounts = []docker.Mount{{Source: e.Volume(t).Name, Target: "/data"}}
	e.Start(t, o)
}

// TestLabels leaves a volume that another API has made with the run's labels.
func TestLabels(t *testing.T) {
	e := docker.Default(t)
	labels := e.Defaults().Labels
	if _, err := engine.Of(e).API().VolumeCreate(t.Context(), client.VolumeCreateOptions{Labels: labels}); err != nil {
		t.Fatal(err)
	}
	t.Log("run=" + labels[label.Run])
}

// TestEveryCall makes each kind of call to the engine, and checks each result.
// It is run on the emulator, and ends without cleaning up if $SUBJECT_EXIT is set.
func TestEveryCall(t *testing.T) {
	e := docker.Default(t)
	o := docker.Options{
		Image: image, Command: []string{"server"}, Port: 80, Ready: docker.ReadyExec("true"),
		Mounts:   []docker.Mount{{Source: e.Volume(t).Name, Target: "/v"}, {Source: e.Directory(t).Path, Target: "/d"}},
		Networks: []docker.Link{{Network: e.Network(t).Name}},
		Files:    []docker.File{{Target: "/f", Content: []byte("file")}},
	}
	s := e.Serve(t, o)
	if got, err := s.Exec(t.Context(), "cat", "/f"); err != nil {
		t.Fatal(err)
	} else if got.Stdout != "file" {
		t.Fatalf("WRONG RESULT: Exec gave %q", got.Stdout)
	}
	if got := e.Run(t, docker.Options{Image: image, Command: []string{"echo", "ran"}}); got != "ran" {
		t.Fatalf("WRONG RESULT: Run gave %q", got)
	}
	o.Mounts, o.Networks = nil, nil
	e.Reuse(t, o)
	if os.Getenv("SUBJECT_EXIT") != "" {
		os.Exit(3)
	}
}
