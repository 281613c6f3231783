package leasetest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func testKeep(t *testing.T, s *Server) {
	start := s.Child(t, func(t *testing.T, ending string) {
		kept := s.Lease(t, s.migrations(""))
		r, err := run.Current()
		expect.NoError(t, err)
		t.Run("passes", func(t *testing.T) {
			Say(kept.Name, kept.DSN, r.ID, s.Lease(t, s.migrations("")).Name, strconv.Itoa(kept.Port))
		})
		if ending == "crash" {
			go panic("as a timeout does")
			select {}
		}
		t.Error("this test fails")
	})
	admin := s.observer(t)
	for _, ending := range []string{"failure", "crash"} {
		state := t.TempDir()
		child := start(ending, acquire.KeepVariable+"=failed", "XDG_STATE_HOME="+state)
		said := child.Hear()
		name, dsn, runID := said[0], said[1], said[2]
		if output, _ := child.End(); !strings.Contains(output, "kept database "+name) {
			t.Errorf("the %s does not say how to connect to %s:\n%s", ending, name, output)
		}
		var server sharedserver.Server
		expect.Eventually(t, func() error {
			var databases []inventory.Database
			server, databases = Inventory(t, admin)
			if inventory.Idle(databases) {
				t.Fatalf("a server with %v counts as idle", databases)
			}
			databases = slices.DeleteFunc(databases, func(d inventory.Database) bool { return d.Run != runID })
			if len(databases) != 1 || databases[0].Name != name || databases[0].State != inventory.Kept || databases[0].InUse {
				return fmt.Errorf("after a %s the run has %+v, want only the kept %s", ending, databases, name)
			}
			return nil
		})
		// Over SSH, the child's port was a forward that ended with it.
		if !s.answers(strings.Replace(dsn, ":"+said[4], ":"+strconv.Itoa(admin.Port), 1)) {
			t.Errorf("after a %s the kept database does not answer", ending)
		}
		wantClientAnswers(t, run.Record{Dir: filepath.Join(state, "zukhruf-testing", "docker-runs", runID)})
		expect.NoError(t, server.DropRun(t.Context(), runID))
		if slices.Contains(s.names(t, admin), name) {
			t.Error("the kept database outlived its pruning")
		}
	}
}

// wantClientAnswers pipes a query to the client that the record notes for its kept database.
func wantClientAnswers(t *testing.T, record run.Record) {
	notes, err := record.Notes()
	expect.NoError(t, err)
	notes = slices.DeleteFunc(notes, func(n *run.Note) bool { return n.Stage != run.Kept })
	if len(notes) != 1 {
		t.Fatalf("the record notes %d kept things, want one", len(notes))
	}
	access := notes[0].Access
	var output strings.Builder
	wait, err := Engine(t).Exec(t.Context(), access.Container, engine.Command{
		Args: access.Client, Env: access.ClientEnv, Stdout: &output, Stderr: &output,
		Stdin: strings.NewReader("SELECT COUNT(*) * 0 + 4242 AS answer FROM t0;\n"),
	})
	expect.NoError(t, err)
	if status, err := wait(); err != nil || status != 0 || !strings.Contains(output.String(), "4242") {
		t.Errorf("the dialect's client gave status %d and %v:\n%s", status, err, &output)
	}
}
