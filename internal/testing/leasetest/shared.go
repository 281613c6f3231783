package leasetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func testFresh(t *testing.T, s *Server) {
	for range 8 {
		h := s.Lease(t, s.migrations(""))
		s.use(t, h)
		if !s.answers(h.DSN) {
			t.Fatal("another client cannot use the DSN")
		}
		leaked, err := s.Open(h.DSN)
		expect.NoError(t, err)
		t.Cleanup(func() { _ = leaked.Close() })
		expect.NoError(t, leaked.Ping())
		expect.NoError(t, h.Cleanup(t.Context()))
		expect.NoError(t, h.Cleanup(t.Context()))
		if s.answers(h.DSN) {
			t.Fatal("the DSN works after cleanup")
		}
	}
}

// awaitDropped waits until the server has none of these databases.
func (s Subject) awaitDropped(t *testing.T, admin *database.Handle, names ...string) {
	t.Helper()
	expect.Eventually(t, func() error {
		for _, name := range s.names(t, admin) {
			if slices.Contains(names, name) {
				return fmt.Errorf("database %s is still there", name)
			}
		}
		return nil
	})
}

func testFailedMigration(t *testing.T, s *Server) {
	var made []string
	// The steps before the last get a template of their own, which rightly stays.
	broken := schema.Steps(s.migrations(""), schema.Func(func(ctx context.Context, h *database.Handle) error {
		made = append(made, h.Name)
		_, err := h.DB.ExecContext(ctx, "SELECT * FROM no_such_table")
		return err
	}))
	spytest.Fails(t, func(t testing.TB) {
		s.Lease(t, schema.Steps(s.migrations(""), schema.SQL("\nSELECT * FROM no_such_table")))
	}, "no_such_table")
	for range 2 {
		spytest.Fails(t, func(t testing.TB) { s.Lease(t, broken) }, "no_such_table")
	}
	if len(made) != 2 {
		t.Errorf("two acquisitions applied the schema %d times", len(made))
	}
	names := s.names(t, s.observer(t))
	if slices.ContainsFunc(made, func(name string) bool { return slices.Contains(names, name) }) {
		t.Errorf("the server has %v, want none of the half-made %v", names, made)
	}
}

func testKilledRun(t *testing.T, s *Server) {
	start := s.Child(t, func(t *testing.T, _ string) {
		a, b := s.Lease(t, s.migrations("")), s.Lease(t, s.migrations(""))
		Say(a.Name, b.Name)
		Hold()
		s.use(t, a)
		s.use(t, b)
	})
	admin := s.observer(t)
	victim, live := start(""), start("")
	names := victim.Hear()
	live.Hear()
	victim.Kill()
	killed := time.Now()
	s.awaitDropped(t, admin, names...)
	t.Logf("gone after %v", time.Since(killed))
	live.Finish()
}

// Each run ends while its last database is still being recycled, and hands that over.
func testRunsInARow(t *testing.T, s *Server) {
	start := s.Child(t, func(t *testing.T, _ string) {
		s.use(t, s.Lease(t, s.migrations("")))
		r, err := run.Current()
		expect.NoError(t, err)
		Say(r.ID)
	})
	admin := s.observer(t)
	var runs []string
	for range 3 {
		child := start("")
		runs = append(runs, child.Hear()...)
		child.Finish()
	}
	expect.Eventually(t, func() error {
		_, databases := Inventory(t, admin)
		for _, d := range databases {
			if slices.Contains(runs, d.Run) {
				return fmt.Errorf("run %s has left %s, which is %s", d.Run, d.Name, d.State)
			}
		}
		if i := slices.IndexFunc(runs, run.Recorded); i >= 0 {
			return fmt.Errorf("run %s still has a record", runs[i])
		}
		return nil
	})
}

// stalling is a schema that stops half way in a process that is to be killed.
func (s Subject) stalling(stall bool) schema.Schema {
	return schema.Migrator("stalling", nil, func(ctx context.Context, h *database.Handle) error {
		for i, migration := range s.workload().Migrations() {
			for statement := range strings.SplitSeq(strings.TrimSuffix(migration, ";\n"), ";\n") {
				if _, err := h.DB.ExecContext(ctx, statement); err != nil {
					return err
				}
			}
			if stall && i == 0 {
				Say(h.Name)
				Hold()
			}
		}
		return nil
	})
}

// inThisRun returns the variables that make a child join the test's run, as packages join
// the supervisor's.
func inThisRun(t *testing.T) []string {
	r, err := run.Current()
	expect.NoError(t, err)
	return []string{run.IDVariable + "=" + r.ID, run.DirVariable + "=" + r.Dir}
}

// The run stays alive, so no reaper cleans up. The next process must notice the dead one
// itself.
func testKilledMigration(t *testing.T, s *Server) {
	start := s.Child(t, func(t *testing.T, argument string) { s.use(t, s.Lease(t, s.stalling(argument == "stall"))) })
	victim := start("stall", inThisRun(t)...)
	half := victim.Hear()
	successor := start("", inThisRun(t)...)
	victim.Kill()
	successor.Finish()
	if s.Templates {
		s.awaitDropped(t, s.observer(t), half...)
	}
}

func testMany(t *testing.T, s *Server) {
	const processes = 8
	each := size(3, 25)
	start := s.Child(t, func(t *testing.T, _ string) {
		var held []*database.Handle
		var names []string
		for range each {
			h := s.Lease(t, s.migrations(""))
			held, names = append(held, h), append(names, h.Name)
		}
		Say(names...)
		Hold()
		for _, h := range held {
			s.use(t, h)
		}
	})
	var children []*Process
	for range processes {
		children = append(children, start(""))
	}
	var names []string
	for _, child := range children {
		names = append(names, child.Hear()...)
	}
	if slices.Sort(names); len(slices.Compact(names)) != processes*each {
		t.Errorf("want %d different databases, got %v", processes*each, names)
	}
	for _, child := range children {
		child.Finish()
	}
}

// Postgres takes 100 by default, and MySQL and MariaDB 151.
func testConnections(t *testing.T, s *Server) {
	h := s.Lease(t, schema.Schema{})
	for range 160 {
		conn, err := h.DB.Conn(t.Context())
		expect.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
	}
}

func testSilent(t *testing.T, s *Server) {
	start := s.Child(t, func(t *testing.T, _ string) {
		noLeak := leaktest.Start()
		for range 3 {
			t.Run("", func(t *testing.T) { s.use(t, s.Lease(t, s.migrations(""))) })
		}
		// Other tests load the machine, so allow more than leaktest's own grace period.
		expect.Eventually(t, noLeak)
	})
	if output := start("").Finish(); !strings.HasPrefix(output, "PASS\n") {
		t.Errorf("want a silent pass, got:\n%s", output)
	}
}
