//go:build engine

package postgres_test

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

//go:embed testdata/shop.sql
var shop string

// changes are what a test might do. THIS stands for its database's name.
var changes = []string{
	"INSERT INTO customers (name) VALUES ('new')",
	"UPDATE customers SET name = 'changed', mood = 'cross'",
	"DELETE FROM customers WHERE id = 1",
	"TRUNCATE customers RESTART IDENTITY CASCADE",
	"BEGIN; INSERT INTO orders (customer) VALUES (2); ROLLBACK",
	"SELECT nextval('tickets'), setval('orders_id_seq', 900)",
	"REFRESH MATERIALIZED VIEW totals",
	"SELECT lo_put(4242, 0, 'SMALL'), lo_create(0)",
	"CREATE TABLE extra AS SELECT 1 AS one",
	"ALTER TABLE orders ADD COLUMN paid boolean DEFAULT true",
	"ALTER TABLE orders DISABLE TRIGGER recorded",
	"ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY nobody ON orders USING (false)",
	"ALTER TYPE mood ADD VALUE 'glad'",
	"DROP INDEX orders_customer; CREATE INDEX ON customers (name)",
	"DROP VIEW names",
	"CREATE OR REPLACE FUNCTION record_order() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
	"DROP SCHEMA public CASCADE",
	"GRANT ALL ON customers TO PUBLIC; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC",
	"COMMENT ON TABLE customers IS 'changed'; ANALYZE",
	"ALTER DATABASE THIS SET work_mem = '77MB'; ALTER DATABASE THIS RESET timezone",
	"ALTER DATABASE THIS SET default_transaction_read_only = on",
	"REVOKE CONNECT ON DATABASE THIS FROM PUBLIC",
	"ALTER DATABASE THIS IS_TEMPLATE true",
	// These are left open.
	"BEGIN; INSERT INTO audit VALUES ('open')",
	"BEGIN; LOCK TABLE customers; SELECT pg_advisory_lock(1)",
	"BEGIN; ALTER DATABASE THIS CONNECTION LIMIT 1",
}

var dumpNoise = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

// dump returns all that pg_dump knows of a database, less its name.
func dump(t *testing.T, h *database.Handle) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	wait, err := leasetest.Engine(t).Exec(t.Context(), h.ContainerID, engine.Command{
		Args: []string{"pg_dump", "--create", "--username", h.User, h.Name}, Stdout: &stdout, Stderr: &stderr,
	})
	expect.NoError(t, err)
	if code, err := wait(); code != 0 || err != nil {
		t.Fatalf("pg_dump: exit code %d, %v: %s", code, err, &stderr)
	}
	return strings.ReplaceAll(dumpNoise.ReplaceAllString(stdout.String(), ""), h.Name, "THIS")
}

func TestFreshMeansFresh(t *testing.T) {
	t.Parallel()
	migrated := postgres.Start(t, postgres.Options{Database: "newly_migrated"})
	exec(t, migrated, shop)
	fresh := dump(t, migrated)

	rounds := 12
	if *leasetest.Soak {
		rounds = 300
	}
	random := rand.New(rand.NewPCG(4, 2))
	var leakers sync.WaitGroup
	defer leakers.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	order := random.Perm(len(changes))
	for round := range rounds {
		h := postgres.New(t, postgres.Options{Schema: schema.SQL(shop)})
		if diff := cmp.Diff(fresh, dump(t, h)); diff != "" {
			t.Fatalf("database %d differs from a newly migrated one:\n%s", round, diff)
		}
		leaked, err := subject.Open(h.DSN)
		expect.NoError(t, err)
		t.Cleanup(func() { _ = leaked.Close() })
		// Three in turn, so that each change is made, and some at random.
		for i := range 3 + random.IntN(4) {
			change := changes[order[(3*round+i)%len(changes)]]
			if i >= 3 {
				change = changes[random.IntN(len(changes))]
			}
			conn, err := leaked.Conn(ctx)
			expect.NoError(t, err)
			_, err = conn.ExecContext(ctx, "SET lock_timeout = '20ms'; "+strings.ReplaceAll(change, "THIS", h.Name))
			if err != nil && i == 0 { // a later one may trip over an earlier one
				t.Fatalf("%s: %v", change, err)
			}
		}
		if round%4 == 0 && round < 12 {
			leakers.Go(func() {
				for ctx.Err() == nil {
					_, _ = leaked.ExecContext(ctx, "INSERT INTO audit VALUES ('leaked')")
					time.Sleep(50 * time.Millisecond)
				}
			})
		}
		expect.NoError(t, h.Cleanup(t.Context()))
	}
}

func TestWhatPinsADatabaseDoesNotBlockItsDrop(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	lease := func(t *testing.T) *database.Handle {
		o := server.Options(schema.Schema{})
		o.Settings = map[string]string{"max_prepared_transactions": "8", "wal_level": "logical"}
		return subject.New(t, o)
	}
	pin := func(t *testing.T) *database.Handle {
		h := lease(t)
		exec(t, h, "SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput')")
		exec(t, h, "CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (connect = false)")
		exec(t, h, "ALTER DATABASE "+h.Name+" IS_TEMPLATE true")
		exec(t, h, "BEGIN; CREATE TABLE t (); PREPARE TRANSACTION '"+h.Name+"'")
		exec(t, h, "ALTER DATABASE "+h.Name+" SET default_transaction_read_only = on")
		return h
	}
	start := server.Child(t, func(t *testing.T, _ string) {
		leasetest.Say(pin(t).Name)
		leasetest.Hold()
	})
	killed := start("")
	reaped := killed.Hear()[0]
	killed.Kill()
	dropped := pin(t)
	expect.NoError(t, dropped.Cleanup(t.Context()))
	// These names belong to the whole server, and the next test wants them too.
	for _, statement := range []string{"SELECT pg_create_logical_replication_slot('changes', 'pgoutput')", "BEGIN; PREPARE TRANSACTION 'order'"} {
		for range 3 {
			h, next := lease(t), lease(t)
			exec(t, h, statement)
			expect.NoError(t, h.Cleanup(t.Context()))
			exec(t, next, statement)
			expect.NoError(t, next.Cleanup(t.Context()))
		}
	}
	observer := lease(t)
	expect.Eventually(t, func() error {
		if left := value(t, observer, "SELECT coalesce(string_agg(datname, ' '), '') FROM pg_database WHERE datname IN ($1, $2)", reaped, dropped.Name); left != "" {
			return errors.New("the server still has " + left)
		}
		return nil
	})
}

func TestASessionLeftByAMigratorDoesNotBlockCloning(t *testing.T) {
	t.Parallel()
	migrations := schema.Func(func(ctx context.Context, h *database.Handle) error {
		leaked, err := subject.Open(h.DSN)
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = leaked.Close() })
		conn, err := leaked.Conn(ctx)
		if err == nil {
			_, err = conn.ExecContext(ctx, "CREATE TABLE t (); COMMIT; BEGIN; LOCK TABLE t; SELECT FROM pg_tables; CREATE TABLE never ()")
		}
		return err
	})
	want(t, postgres.New(t, postgres.Options{Schema: migrations}), "SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 'public'", "t")
}

func TestATestsNameAndItsNumberOfDatabasesAreFree(t *testing.T) {
	t.Parallel()
	t.Run(strings.Repeat(`"زُخرُف';`, 20), func(t *testing.T) {
		names := map[string]bool{}
		for range 20 {
			names[value(t, postgres.New(t, postgres.Options{}), "SELECT current_database()")] = true
		}
		if len(names) != 20 {
			t.Errorf("got %v, want 20 databases", names)
		}
	})
}
