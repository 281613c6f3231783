package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

const notesSQL = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('seed');"

var (
	notes    = sqlite.Options{Schema: schema.SQL(notesSQL)}
	walNotes = sqlite.Options{Schema: notes.Schema, Pragmas: map[string]string{"journal_mode": "WAL"}}
)

func exec(db *sql.DB, statement string) error {
	_, err := db.Exec(statement)
	return err
}

type querier interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func want(t testing.TB, db querier, query, want string) {
	t.Helper()
	var got string
	if err := db.QueryRowContext(t.Context(), query).Scan(&got); err != nil || got != want {
		t.Errorf("%s gave %q, %v, want %q", query, got, err, want)
	}
}

// open is a client that owes nothing to the handle.
func open(t testing.TB, dsn string) *sql.DB {
	db, err := sql.Open("sqlite", dsn)
	expect.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestParallelTestsShareOneMigrationAndNoRows(t *testing.T) {
	t.Parallel()
	var applied atomic.Int32
	o := sqlite.Options{Schema: schema.Func(func(_ context.Context, h *database.Handle) error {
		applied.Add(1)
		return exec(h.DB, notesSQL)
	})}
	var tests sync.WaitGroup
	for i := range 8 {
		tests.Go(func() {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				h := sqlite.New(t, o)
				expect.NoError(t, exec(h.DB, "INSERT INTO notes VALUES ('mine')"))
				want(t, open(t, h.Path), "SELECT group_concat(text) FROM notes", "seed,mine")
			})
		})
	}
	if tests.Wait(); applied.Load() != 1 {
		t.Errorf("the schema was applied %d times", applied.Load())
	}
}

func TestTheZeroOptionsGiveAnEmptyDatabaseEvenInABubble(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		want(t, sqlite.New(t, sqlite.Options{}).DB, "SELECT count(*) FROM sqlite_schema", "0")
	})
}

func TestATemplateThatWasMadeInABubbleServesTestsOutsideIt(t *testing.T) {
	t.Parallel()
	o := sqlite.Options{Schema: schema.SQL("CREATE TABLE made_in_a_bubble (id int)")}
	synctest.Test(t, func(t *testing.T) { sqlite.New(t, o) })
	want(t, sqlite.New(t, o).DB, "SELECT name FROM sqlite_schema", "made_in_a_bubble")
}

func TestEveryPooledConnectionHasThePragmasAndTheSameFile(t *testing.T) {
	t.Parallel()
	h := sqlite.New(t, sqlite.Options{Pragmas: map[string]string{"cache_size": "-123"}})
	expect.NoError(t, exec(h.DB, notesSQL))
	for _, db := range []*sql.DB{h.DB, h.DB, h.DB, open(t, h.DSN)} {
		conn, err := db.Conn(t.Context())
		expect.NoError(t, err)
		defer conn.Close()
		for name, value := range map[string]string{"foreign_keys": "1", "busy_timeout": "5000", "synchronous": "0", "cache_size": "-123"} {
			want(t, conn, "PRAGMA "+name, value)
		}
		want(t, conn, "SELECT text FROM notes", "seed")
	}
}

func TestAChosenJournalModeIsKept(t *testing.T) {
	t.Parallel()
	want(t, sqlite.New(t, walNotes).DB, "PRAGMA journal_mode", "wal")
	want(t, sqlite.New(t, sqlite.Options{Pragmas: map[string]string{"journal_mode": "DELETE"}}).DB, "PRAGMA journal_mode", "delete")
	want(t, sqlite.New(t, sqlite.Options{Schema: schema.SQL("PRAGMA journal_mode = WAL;" + notesSQL)}).DB, "PRAGMA journal_mode", "wal")

	h := sqlite.New(t, notes)
	h.DB.SetMaxIdleConns(0)
	expect.NoError(t, exec(h.DB, "PRAGMA journal_mode = WAL"))
	want(t, h.DB, "PRAGMA journal_mode", "wal")
}

func TestPragmasArePartOfATemplatesIdentity(t *testing.T) {
	t.Parallel()
	probe := schema.SQL("CREATE TABLE seen AS SELECT * FROM pragma_foreign_keys")
	for _, value := range []string{"1", "0"} {
		want(t, sqlite.New(t, sqlite.Options{Schema: probe, Pragmas: map[string]string{"foreign_keys": value}}).DB, "SELECT * FROM seen", value)
	}
}

func TestCleanupRemovesTheWALFilesAndEndsTheDSN(t *testing.T) {
	t.Parallel()
	h := sqlite.New(t, walNotes)
	expect.NoError(t, exec(h.DB, "INSERT INTO notes VALUES ('logged')"))
	_, err := os.Stat(h.Path + "-wal")
	expect.NoError(t, err, h.Cleanup(t.Context()), h.Cleanup(t.Context()))
	if h.DB.Ping() == nil || open(t, h.DSN).Ping() == nil {
		t.Error("the database still answers")
	}
	if _, err := os.Stat(filepath.Dir(h.Path)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory: %v", err)
	}
}

func TestATemplateHasWhatALeakedConnectionLeftInTheWAL(t *testing.T) {
	t.Parallel()
	o := walNotes
	o.Schema = schema.Func(func(_ context.Context, h *database.Handle) error { return exec(open(t, h.DSN), notesSQL) })
	want(t, sqlite.New(t, o).DB, "SELECT text FROM notes", "seed")
}

func TestASchemaThatLeavesATransactionOpenIsRefused(t *testing.T) {
	t.Parallel()
	leaky := schema.Func(func(_ context.Context, h *database.Handle) error { return exec(open(t, h.DSN), "BEGIN;"+notesSQL) })
	spytest.Fails(t, func(t testing.TB) {
		sqlite.New(t, sqlite.Options{Schema: leaky, Pragmas: map[string]string{"busy_timeout": "0"}})
	}, "leave a transaction")
}

func TestAFailedSchemaLeavesNothingAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	var failedAt string
	o := sqlite.Options{Schema: schema.Func(func(_ context.Context, h *database.Handle) error {
		if err := exec(h.DB, notesSQL); err != nil || failedAt != "" {
			return err
		}
		failedAt = h.Path
		return errors.New("half way")
	})}
	spytest.Fails(t, func(t testing.TB) { sqlite.New(t, o) }, "half way")
	if _, err := os.Stat(filepath.Dir(failedAt)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory: %v", err)
	}
	want(t, sqlite.New(t, o).DB, "SELECT count(*) FROM notes", "1")
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for says, o := range map[string]sqlite.Options{
		`no pragma "foreign_key"`: {Pragmas: map[string]string{"foreign_key": "ON"}},
		`"a; b" is not`:           {Pragmas: map[string]string{"a; b": "ON"}},
		"no such table: missing":  {Schema: schema.SQL("SELECT * FROM missing")},
	} {
		spytest.Fails(t, func(t testing.TB) { sqlite.New(t, o) }, says)
	}
}

func TestATemporaryFolderMayHaveAnyName(t *testing.T) {
	root := filepath.Join(t.TempDir(), "é 50%41 #a&b")
	expect.NoError(t, os.Mkdir(root, 0o700))
	t.Setenv("TMPDIR", root)
	t.Setenv("TMP", root)
	h := sqlite.New(t, notes)
	want(t, open(t, h.DSN), "SELECT text FROM notes", "seed")
	if filepath.Dir(filepath.Dir(h.Path)) != root {
		t.Errorf("the file is at %s", h.Path)
	}
}

func TestAFailedTestsDatabaseIsKeptOnRequest(t *testing.T) {
	t.Setenv("ZUKHRUF_TESTING_KEEP", "failed")
	var path string
	spytest.Fails(t, func(t testing.TB) {
		path = sqlite.New(t, notes).Path
		t.Fail()
	}, "kept the SQLite database: sqlite3 ")
	t.Cleanup(func() { os.RemoveAll(filepath.Dir(path)) })
	want(t, open(t, path), "SELECT text FROM notes", "seed")
}

func TestACrashKeepsOnlyTheDatabasesOfTestsThatItCutOff(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		t.Run("passes", func(t *testing.T) { sqlite.New(t, notes) })
		if err := sqlite.New(t, notes).Cleanup(t.Context()); err != nil {
			t.Fatal(err)
		}
		sqlite.New(t, notes)
		go panic("as a timeout does")
		select {}
	})
	root := t.TempDir()
	child.Env = append(child.Env, "ZUKHRUF_TESTING_KEEP=failed", "TMPDIR="+root, "TMP="+root)
	output := childtest.Fails(t, child, "kept the SQLite database: sqlite3 ")
	kept, _ := filepath.Glob(filepath.Join(root, "*", "test.sqlite"))
	if len(kept) != 1 || !strings.Contains(output, strconv.Quote(kept[0])) {
		t.Fatalf("it left %q, and said:\n%s", kept, output)
	}
	want(t, open(t, kept[0]), "SELECT text FROM notes", "seed")
}

func TestAPassingTestPrintsNothing(t *testing.T) {
	t.Parallel()
	childtest.Silent(t, childtest.Command(t, func(t *testing.T) {
		sqlite.WriteLock(t, sqlite.New(t, notes).Path, 1)
	}))
}
