//go:build engine

package mysqlfamily_test

import (
	"context"
	"database/sql"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var (
	seed   = flag.Uint64("fresh.seed", 1, "the seed of the random tests' choices")
	rounds = flag.Int("fresh.rounds", 15, "how many databases to dirty at random")
)

// Each change is statements, split at " ; ", that one session runs on
// testdata/shop.sql. The session is then left open. A suffix names the only
// dialect that has the change.
var (
	rowChanges = []string{
		"INSERT INTO tickets (title) VALUES ('a')",
		"INSERT INTO tickets (id) VALUES (-1)",
		"INSERT INTO tickets () VALUES () ; DELETE FROM tickets",
		"BEGIN ; INSERT INTO tickets () VALUES () ; ROLLBACK",
		"BEGIN ; INSERT INTO orders (customer_id) VALUES (1) ; ROLLBACK",
		"INSERT IGNORE INTO customers (name) VALUES ('Ada')",
		"INSERT INTO audit (what) SELECT 'many' FROM kinds a, unordered b, unordered c, unordered d, unordered e, unordered f, unordered g",
		"INSERT INTO tickets (title) SELECT 'some' FROM unordered a, unordered b, unordered c",
		"INSERT INTO audit (id) VALUES (-1)",
		"INSERT INTO customers (id, name) VALUES (3, 'in the gap')",
		"INSERT INTO kinds (id) VALUES (3), (9)",
		"INSERT INTO parts () VALUES () ; DELETE FROM parts",
		"CALL open_ticket('b')",
		"DELETE FROM customers WHERE id = 1",
		"UPDATE customers SET id = 77 WHERE id = 2",
		"DELETE FROM orders",
		"TRUNCATE audit",
		"UPDATE customers SET name = 'ADA' WHERE id = 1",
		"UPDATE customers SET name = 'Ada ' WHERE id = 1",
		"UPDATE kinds SET a = 'a', b = 'b' WHERE id = 0",
		"UPDATE kinds SET b = NULL WHERE id = 0",
		"UPDATE kinds SET f = 1.0000002 WHERE id = 0",
		"UPDATE kinds SET hidden = 8, at = at",
		"UPDATE kinds SET at = '2020-01-02 03:04:05.678902'",
		"UPDATE kinds SET doc = '{\"a\": [1, 2]}' WHERE id = 0",
		"DELETE FROM unordered WHERE n = 3 ; INSERT INTO unordered VALUES (3)",
		"INSERT INTO unordered VALUES (9), (9)",
		"DELETE FROM legacy WHERE id = 1",
		"ALTER TABLE tickets AUTO_INCREMENT = 50",
		"BEGIN ; UPDATE customers SET score = 0",
		"BEGIN ; SELECT * FROM kinds FOR UPDATE",
		"LOCK TABLES tickets WRITE ; INSERT INTO tickets () VALUES ()",
		"XA START $user ; INSERT INTO tickets () VALUES ()",
		"CREATE TEMPORARY TABLE tickets (n INT)",
		"SET PASSWORD = 'changed' @mysql",
	}
	definitionChanges = []string{
		"CREATE TABLE extra (n INT)",
		"DROP TABLE tickets",
		"RENAME TABLE tickets TO swap, audit TO tickets, swap TO audit",
		"ALTER TABLE tickets ADD COLUMN extra INT",
		"ALTER TABLE tickets ALTER title SET DEFAULT 'x'",
		"ALTER TABLE tickets COMMENT 'x'",
		"ALTER TABLE tickets ENGINE = MyISAM",
		"ALTER TABLE customers DROP CONSTRAINT named",
		"ALTER TABLE parts ADD PARTITION PARTITIONS 1",
		"ALTER TABLE tickets ADD FOREIGN KEY (id) REFERENCES audit (id)",
		"CREATE INDEX extra ON tickets (title)",
		"DROP INDEX n ON unordered",
		"PREPARE s FROM 'ALTER TABLE kinds DROP COLUMN a' ; EXECUTE s",
		"CREATE VIEW one AS SELECT 1",
		"ALTER VIEW big_totals AS SELECT 1 AS customer_id",
		"DROP VIEW big_totals",
		"CREATE TRIGGER extra BEFORE INSERT ON tickets FOR EACH ROW SET NEW.title = 'x'",
		"DROP TRIGGER placed",
		"CREATE PROCEDURE extra() DO 1",
		"ALTER PROCEDURE open_ticket COMMENT 'x'",
		"DROP FUNCTION twice ; CREATE FUNCTION twice(n INT) RETURNS INT DETERMINISTIC RETURN 0",
		"CREATE EVENT extra ON SCHEDULE EVERY 1 SECOND DO INSERT INTO tickets () VALUES ()",
		"ALTER DATABASE COLLATE latin1_bin",
		"DROP DATABASE $name",
		"GRANT SELECT ON tickets TO root",
		"ALTER DATABASE READ ONLY = 1 @mysql",
		"ANALYZE TABLE kinds UPDATE HISTOGRAM ON a @mysql",
		"ANALYZE TABLE kinds PERSISTENT FOR ALL @mariadb",
		"CREATE LIBRARY extra LANGUAGE JAVASCRIPT AS 'let n' @mysql",
		"CREATE SEQUENCE extra @mariadb",
		"ALTER TABLE tickets ADD SYSTEM VERSIONING @mariadb",
	}
)

func changesFor(d dialect, changes ...[]string) []string {
	var own []string
	for _, change := range slices.Concat(changes...) {
		if change, only, ok := strings.Cut(change, " @"); !ok || only == d.name {
			own = append(own, change)
		}
	}
	return own
}

// An inspector compares each database that it acquires with one that was
// really migrated.
type inspector struct {
	t        *testing.T
	d        dialect
	url      string
	schema   schema.Schema
	migrated []string
	history  map[string][]string // the last changes to each database
	reused   int
	applied  int
}

func inspect(t *testing.T, d dialect, s schema.Schema) *inspector {
	i := &inspector{t: t, d: d, history: map[string][]string{}}
	i.schema = schema.Steps(s, schema.Func(func(ctx context.Context, h *database.Handle) (err error) {
		i.applied++
		i.migrated, err = dump(ctx, h)
		return err
	}))
	return i
}

func (i *inspector) acquire() *database.Handle {
	i.t.Helper()
	h := i.d.New(i.t, mysql.Options{Schema: i.schema, URL: i.url})
	changes, used := i.history[h.Name]
	if used {
		i.reused++
	}
	i.history[h.Name] = nil
	got, err := dump(i.t.Context(), h)
	if err != nil {
		i.t.Fatalf("after %q: %v", changes, err)
	}
	if diff := cmp.Diff(i.migrated, got); diff != "" {
		i.t.Fatalf("after %q, the database is not fresh (-migrated +got):\n%s", changes, diff)
	}
	return h
}

// change applies a change through a pool that is never closed by the test that h is for.
func (i *inspector) change(h *database.Handle, db *sql.DB, change string) error {
	i.history[h.Name] = append(i.history[h.Name], change)
	conn, err := db.Conn(i.t.Context())
	if err != nil {
		return err
	}
	i.t.Cleanup(func() { conn.Close() })
	change = strings.NewReplacer("$name", "`"+h.Name+"`", "$user", "'"+h.User+"'").Replace(change)
	for statement := range strings.SplitSeq(change, " ; ") {
		if _, err := conn.ExecContext(i.t.Context(), statement); err != nil {
			return err
		}
	}
	return nil
}

// drain inspects the databases that still wait as spares.
func (i *inspector) drain() {
	i.t.Helper()
	for range 5 {
		i.acquire()
	}
}

func TestEveryKindOfChangeIsUndone(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		i := inspect(t, d, script(t, "shop"))
		for _, change := range changesFor(d, rowChanges, definitionChanges) {
			h := i.acquire()
			if err := i.change(h, connect(t, h.DSN), change); err != nil {
				t.Fatalf("%s: %v", change, err)
			}
			cleanup(t, h)
		}
		i.drain()
		if want := len(rowChanges) / 2; i.reused < want {
			t.Errorf("%d databases were reset in place, want at least %d", i.reused, want)
		}
	})
}

func TestFreshMeansFreshAfterRandomChanges(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		random := rand.New(rand.NewPCG(*seed, 0))
		i := inspect(t, d, script(t, "shop"))
		rows, definitions := changesFor(d, rowChanges), changesFor(d, definitionChanges)
		for range *rounds {
			h := i.acquire()
			leaked := connect(t, h.DSN+"&lock_wait_timeout=0&innodb_lock_wait_timeout=1")
			for range 1 + random.IntN(6) {
				changes := rows
				if random.IntN(10) == 0 {
					changes = definitions
				}
				change := changes[random.IntN(len(changes))]
				// An earlier change can make this one fail half way, which is dirt too.
				_ = i.change(h, leaked, change)
				if holdsLocks(change) {
					break
				}
			}
			cleanup(t, h)
		}
		i.drain()
	})
}

func holdsLocks(change string) bool {
	return strings.HasPrefix(change, "LOCK") || strings.HasPrefix(change, "XA") ||
		strings.HasPrefix(change, "BEGIN") && !strings.HasSuffix(change, "ROLLBACK")
}

func TestAPoolThatKeepsReconnectingNeverReachesALaterTest(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		i := inspect(t, d, schema.SQL("CREATE TABLE hits (id INT AUTO_INCREMENT PRIMARY KEY)"))
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer stop()
		for range *rounds {
			h := i.acquire()
			wrote := make(chan struct{}, 1)
			for idle := range 3 {
				leaked := connect(t, h.DSN)
				leaked.SetMaxIdleConns(idle / 2) // most writes need a new handshake
				writers.Go(func() {
					for ctx.Err() == nil {
						if _, err := leaked.ExecContext(ctx, "INSERT INTO hits () VALUES ()"); err != nil {
							return
						}
						select {
						case wrote <- struct{}{}:
						default:
						}
					}
				})
			}
			<-wrote
			cleanup(t, h)
			if err := connect(t, h.DSN).PingContext(ctx); err == nil {
				t.Fatal("the DSN still works after cleanup")
			}
		}
		i.drain()
	})
}

func TestWhatOnlyOneServerHasIsCopiedAndNeverReused(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		i := inspect(t, d, script(t, d.name))
		change := map[string]string{"mysql": "DELETE FROM notes", "mariadb": "DO NEXTVAL(numbers) ; UPDATE prices SET amount = 1"}[d.name]
		for range 4 {
			h := i.acquire()
			if err := i.change(h, connect(t, h.DSN), change); err != nil {
				t.Fatal(err)
			}
			cleanup(t, h)
		}
		if i.reused > 0 {
			t.Errorf("%d databases were reused", i.reused)
		}
		if i.applied != 1 {
			t.Errorf("the schema was applied %d times, want once", i.applied)
		}
	})
}

func TestAPoolThatTheSchemaLeftCannotChangeTheSeedRows(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		var left *sql.DB
		i := inspect(t, d, schema.Func(func(ctx context.Context, h *database.Handle) error {
			left = connect(t, h.DSN)
			_, err := left.ExecContext(ctx, "CREATE TABLE plans (id INT PRIMARY KEY); INSERT INTO plans VALUES (1)")
			return err
		}))
		i.acquire()
		for range 2 { // the first may meet a session that was ended
			_, _ = left.ExecContext(t.Context(), "INSERT INTO plans VALUES (2)")
		}
		i.drain()
	})
}

// With a given password the tables move to a new database for each test. A schema of
// tables alone then skips most comparisons, but only while no one else runs DDL, so this
// has a server of its own.
func TestChangesAreUndoneWhenTablesMove(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		o := privateOptions(private(t, d))
		o.Password, o.Env = "known", map[string]string{"MYSQL_INITDB_SKIP_TZINFO": "1"}
		var migrated []string
		o.Schema = schema.Steps(
			schema.SQL("CREATE TABLE a (id INT AUTO_INCREMENT PRIMARY KEY); CREATE TABLE b (id INT, FOREIGN KEY (id) REFERENCES a (id)); CREATE TABLE c (n TEXT)"),
			schema.Func(func(ctx context.Context, h *database.Handle) (err error) {
				migrated, err = dump(ctx, h)
				return err
			}))
		names := map[string]bool{}
		for _, change := range []string{
			"RENAME TABLE b TO swap, c TO b, swap TO c",
			"ALTER TABLE c ADD COLUMN extra INT",
			"CREATE TRIGGER extra BEFORE INSERT ON c FOR EACH ROW SET NEW.n = 'x'",
			"DROP DATABASE $name; CREATE DATABASE $name COLLATE latin1_bin",
			"DO 1", // the rounds before it check the last change
		} {
			// Enough rounds for each database to have moved twice.
			for round := range 10 {
				h := d.New(t, o)
				got, err := dump(t.Context(), h)
				expect.NoError(t, err)
				if diff := cmp.Diff(migrated, got); diff != "" || names[h.Name] {
					t.Fatalf("before %q, %s is not fresh or its name was used before (-migrated +got):\n%s", change, h.Name, diff)
				}
				names[h.Name] = true
				exec(t, h.DB, "INSERT INTO a VALUES (NULL)")
				if round == 9 {
					exec(t, h.DB, strings.ReplaceAll(change, "$name", h.Name))
				}
				cleanup(t, h)
			}
		}
	})
}
