package sqlserver_test

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
	"github.com/zukhruf-testing/zukhruf/sqlserver"
	"github.com/zukhruf-testing/zukhruf/sqlserver/internal/double"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

const password = `p@:/?#'"\;= é1A`

// existing starts a double, and returns its URL.
func existing(t testing.TB, faults double.Faults) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { double.Serve(listener, double.Options{Password: password, Faults: faults}) })
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	u := url.URL{Scheme: "sqlserver", User: url.UserPassword("sa", password), Host: listener.Addr().String(), RawQuery: "encrypt=disable"}
	return u.String()
}

// ask runs a query of one text column, through a client of its own.
func ask(t testing.TB, dsn, query string) []string {
	t.Helper()
	texts, err := tryAsk(t.Context(), dsn, query)
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

func tryAsk(ctx context.Context, dsn, query string) (texts []string, err error) {
	db, err := sql.Open("sqlserver", dsn)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		texts = append(texts, "")
		if err := rows.Scan(&texts[len(texts)-1]); err != nil {
			return nil, err
		}
	}
	return texts, rows.Err()
}

// testDatabases lists a double's databases, less master and the ledger.
func testDatabases(t testing.TB, dsn string) []string {
	t.Helper()
	return slices.DeleteFunc(ask(t, dsn, "SELECT databases"), func(name string) bool {
		return name == "master" || strings.Contains(name, "ledger")
	})
}

func mustExec(t testing.TB, h *database.Handle, batch string) {
	t.Helper()
	if _, err := h.DB.ExecContext(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
}

func TestEachDatabaseGetsTheSchemaInBatches(t *testing.T) {
	t.Parallel()
	o := sqlserver.Options{URL: existing(t, double.Faults{}), Schema: schema.Files(fstest.MapFS{
		"1_fruit.sql": {Data: []byte("CREATE TABLE fruit (name text);\r\nINSERT fruit VALUES ('GO');\r\nGO\r\nCREATE VIEW v AS SELECT 1 AS n\r\ngo")},
	})}
	mustExec(t, sqlserver.New(t, o), "DROP TABLE fruit")

	want := []string{"CREATE TABLE fruit (name text);\nINSERT fruit VALUES ('GO');", "CREATE VIEW v AS SELECT 1 AS n"}
	if diff := cmp.Diff(want, ask(t, sqlserver.New(t, o).DSN, "SELECT batches")); diff != "" {
		t.Errorf("the second database's batches (-want +got):\n%s", diff)
	}
}

func TestCleanupDropsTheDatabaseDespiteItsSessions(t *testing.T) {
	t.Parallel()
	server := existing(t, double.Faults{InUse: 3})
	h := sqlserver.New(t, sqlserver.Options{URL: server})
	leaked, err := sql.Open("sqlserver", h.DSN)
	if err != nil {
		t.Fatal(err)
	}
	defer leaked.Close()
	if err := leaked.PingContext(t.Context()); err != nil {
		t.Fatal(err)
	}

	if err := h.Cleanup(t.Context()); err != nil {
		t.Fatal(err)
	}
	if left := testDatabases(t, server); len(left) > 0 {
		t.Errorf("databases %v are left", left)
	}
	if _, err := tryAsk(t.Context(), h.DSN, "SELECT batches"); err == nil {
		t.Error("the DSN still works")
	}
}

func TestParallelCreatesWaitForTheLockOnModel(t *testing.T) {
	t.Parallel()
	server := existing(t, double.Faults{ModelLocked: 4})
	var tests sync.WaitGroup
	for range 8 {
		tests.Go(func() { sqlserver.New(t, sqlserver.Options{URL: server}) })
	}
	tests.Wait()
	if got := testDatabases(t, server); len(got) != 8 {
		t.Errorf("8 acquisitions made the databases %v", got)
	}
}

func TestAFailingBatchNamesItsLineAndLeavesNothing(t *testing.T) {
	t.Parallel()
	server := existing(t, double.Faults{})
	spytest.Fails(t, func(t testing.TB) {
		sqlserver.New(t, sqlserver.Options{URL: server, Schema: schema.Files(fstest.MapFS{
			"1_a.sql": {Data: []byte("CREATE TABLE a (n int)\nGO\nCREATE TABLE b (n int)\nFAIL\n")},
		})})
	}, "1_a.sql:4:", "Incorrect syntax near 'FAIL'")
	if left := testDatabases(t, server); len(left) > 0 {
		t.Errorf("databases %v are left", left)
	}
}

func TestALoginThatExistsIsReportedAsAClash(t *testing.T) {
	t.Parallel()
	o := sqlserver.Options{URL: existing(t, double.Faults{}), Schema: schema.SQL("CREATE LOGIN app")}
	sqlserver.New(t, o)
	spytest.Fails(t, func(t testing.TB) { sqlserver.New(t, o) }, "already exists", "whole server")
}

func TestTheNextAcquisitionDropsOnlyWhatADeadProcessLeft(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		mustExec(t, sqlserver.New(t, sqlserver.Options{}), "CREATE TABLE held (n int)")
		select {}
	}, "-test.timeout=1m")
	server := existing(t, double.Faults{})
	child.Env = append(child.Env, "ZUKHRUF_TESTING_SQLSERVER_URL="+server)
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	var childs string
	expect.EventuallyTrue(t, "the child has a database", func() bool {
		childs = strings.Join(testDatabases(t, server), "")
		return childs != ""
	})

	// Each spelling of the URL is a newcomer to the server, and sweeps it.
	newcomer := server
	arrive := func() *database.Handle {
		newcomer += "&"
		return sqlserver.New(t, sqlserver.Options{URL: newcomer})
	}
	live := arrive()
	if got := testDatabases(t, server); !slices.Contains(got, childs) {
		t.Fatalf("a live process lost its database %s: the server has %v", childs, got)
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	expect.EventuallyTrue(t, "the dead child's database is dropped", func() bool {
		arrive()
		return !slices.Contains(testDatabases(t, server), childs)
	})
	mustExec(t, live, "CREATE TABLE still_there (n int)")
}

func TestTheHandleKeepsTheParametersOfTheURL(t *testing.T) {
	t.Parallel()
	h := sqlserver.New(t, sqlserver.Options{URL: existing(t, double.Faults{}) + "&Database=theirs&dial+timeout=7"})
	u, err := url.Parse(h.URL)
	if err != nil {
		t.Fatal(err)
	}
	want := url.Values{"database": {h.Name}, "dial timeout": {"7"}, "encrypt": {"disable"}}
	if diff := cmp.Diff(want, u.Query()); diff != "" {
		t.Errorf("the parameters of %s (-want +got):\n%s", h.URL, diff)
	}
	if h.Password != password {
		t.Errorf("Password = %q, want %q", h.Password, password)
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	server, err := url.Parse(existing(t, double.Faults{}))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"Server=" + server.Host + ";Password=secret":                "want sqlserver://",
		"sqlserver://sa:secret%@" + server.Host:                     "want sqlserver://",
		"sqlserver://sa:secret@" + server.Host + "?encrypt=maybe":   "invalid encrypt",
		"sqlserver://sa:secret@" + server.Host + "?encrypt=disable": "Login failed for user 'sa'",
	} {
		log := spytest.Fails(t, func(t testing.TB) { sqlserver.New(t, sqlserver.Options{URL: text}) }, want)
		if strings.Contains(log, "secret") {
			t.Errorf("the failure shows the password: %s", log)
		}
	}
}

func TestAnEngineWithTooLittleMemoryIsRefusedBeforeAnyPull(t *testing.T) {
	small := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.44")
		switch path.Base(r.URL.Path) {
		case "_ping", "version", "info":
			fmt.Fprintf(w, `{"ID": "small", "OSType": "linux", "Architecture": "x86_64", "MemTotal": %d}`, 1950<<20)
		default:
			t.Errorf("the engine was asked for %s", r.URL)
		}
	}))
	defer small.Close()
	for _, variable := range []string{"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"} {
		t.Setenv(variable, "")
	}
	t.Setenv("DOCKER_HOST", "tcp://"+small.Listener.Addr().String())
	for _, memory := range []int64{0, 4 << 30} {
		spytest.Fails(t, func(t testing.TB) {
			sqlserver.Start(t, sqlserver.Options{AcceptEULA: true, Memory: memory})
		}, "needs 2 GiB", "the engine has 1950 MiB")
	}
}
