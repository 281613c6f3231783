package leasetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func testRace(t *testing.T, s *Server) {
	const processes = 16
	start := s.Child(t, func(t *testing.T, dir string) {
		counted := schema.Migrator("counted", nil, func(context.Context, *database.Handle) error {
			return os.WriteFile(filepath.Join(dir, strconv.Itoa(os.Getpid())), nil, 0o600)
		})
		h := s.Lease(t, schema.Steps(s.migrations(""), counted))
		s.use(t, h)
		Say(h.ContainerID, h.Name)
		Hold()
	})
	dir := t.TempDir()
	var children []*Process
	for range processes {
		children = append(children, start(dir, inThisRun(t)...))
	}
	servers, names := map[string]bool{}, map[string]bool{}
	for _, child := range children {
		said := child.Hear()
		servers[said[0]], names[said[1]] = true, true
	}
	if containers := s.Containers(t); len(servers) != 1 || len(containers) != 1 || len(names) != processes {
		t.Errorf("got the databases %v on %v of %v, want %d on one server", names, servers, containers, processes)
	}
	if migrations, err := os.ReadDir(dir); err != nil || s.Templates && len(migrations) != 1 {
		t.Errorf("the schema was applied by %v (%v), want one process", migrations, err)
	}
	for _, child := range children {
		child.Finish()
	}
}

// What an idle server may hold: its templates and spares, and the observer's
// database with a template and a few spares.
const maxDatabases = 16 + 16 + 6

func testBounded(t *testing.T, s *Server) {
	start := s.Child(t, func(t *testing.T, version string) {
		if version == "many" {
			for edit := range 20 {
				for range 2 {
					expect.NoError(t, s.Lease(t, schema.SQL(fmt.Sprint("SELECT ", edit))).Cleanup(t.Context()))
				}
			}
			return
		}
		Say("begun")
		for {
			if got := spytest.Run(t, func(t testing.TB) { s.use(t, s.Lease(t, s.migrations(version))) }); got.Failed {
				Say("failed:", got.Log)
				t.Fatal(got.Log)
			}
		}
	})
	short := func(version string) {
		t.Helper()
		if got := spytest.Run(t, func(t testing.TB) { s.use(t, s.Lease(t, s.migrations(version))) }); got.Failed {
			t.Fatal(got.Log)
		}
	}
	for range size(20, 5000) {
		short("")
	}
	// A process is killed at any point of connecting, migrating, cloning or dropping.
	random := rand.New(rand.NewPCG(1, 2))
	for kill := range size(4, 100) {
		version := fmt.Sprint("killed ", kill/2)
		victim := start(version)
		victim.Hear()
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		victim.Kill()
		short(version)
	}
	held := s.Lease(t, schema.Schema{}) // so that this process never goes idle
	for edit := range size(24, 50) {
		short(fmt.Sprint("edit ", edit))
	}
	_, listed := Inventory(t, held)
	if templates := len(slices.DeleteFunc(listed, func(d inventory.Database) bool { return d.State != inventory.Template })); templates > 20 {
		t.Errorf("the server has %d templates", templates)
	}
	expect.NoError(t, held.Cleanup(t.Context()))
	start("many").Finish()
	expect.Eventually(t, func() error { // with no further acquisition, so it is the reaper's work
		_, listed := Inventory(t, held)
		counts := map[inventory.State]int{}
		for _, d := range listed {
			counts[d.State]++
		}
		if counts[inventory.Template] > 16 || counts[inventory.Spare] > 16 {
			return fmt.Errorf("after a run, the idle server has %v", counts)
		}
		return nil
	})
	expect.Eventually(t, func() error {
		time.Sleep(300 * time.Millisecond) // what this process holds is exempt until it has been idle
		var err error
		got := spytest.Run(t, func(t testing.TB) {
			admin := s.observer(t)
			_, listed := Inventory(t, admin)
			if names := ours(s.names(t, admin)); len(names) > maxDatabases || len(names) != len(listed) {
				err = fmt.Errorf("the server has %d databases and lists %d, want at most %d: %+v", len(names), len(listed), maxDatabases, listed)
			}
		})
		if got.Failed {
			t.Fatal(got.Log)
		}
		return err
	})
}

func testExisting(t *testing.T, s Subject) {
	start := (&Server{s, "none"}).Child(t, func(t *testing.T, url string) {
		Say(s.New(t, Options{URL: url, Schema: s.migrations("")}).Name)
		Hold()
	})
	admin := s.Start(t, Options{Image: s.Image, Schema: s.migrations("")})
	s.use(t, admin)
	noDocker := "DOCKER_HOST=unix://" + filepath.Join(t.TempDir(), "none.sock")
	victim, live := start(admin.URL, noDocker), start(admin.URL, noDocker)
	dead, alive := victim.Hear()[0], live.Hear()[0]
	victim.Kill()

	// Somebody else's databases, with names that could be ours, or were.
	foreign := []string{"app", ledger.NamePrefix + "0123456789abcdef", dead + "_copy"}
	create := func(name string) {
		_, err := admin.DB.Exec("CREATE DATABASE " + name)
		expect.NoError(t, err)
	}
	for _, name := range foreign {
		create(name)
	}
	expect.Eventually(t, func() error { // the server takes a moment to notice a death
		start(admin.URL, noDocker).Finish()
		if slices.Contains(s.names(t, admin), dead) {
			return fmt.Errorf("the next acquisition left the dead process's %s", dead)
		}
		return nil
	})
	create(dead)
	s.use(t, s.New(t, Options{URL: admin.URL, Schema: s.migrations("another")}))

	names := s.names(t, admin)
	for _, name := range append(foreign, dead, alive, admin.Name) {
		if !slices.Contains(names, name) {
			t.Errorf("database %s is gone", name)
		}
	}
	if !s.answers(admin.DSN) {
		t.Error("the server's own database lost its tables")
	}
	live.Finish()
}
