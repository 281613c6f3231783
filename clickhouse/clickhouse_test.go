//go:build engine

package clickhouse_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const image = "clickhouse:lts"

// The tests insert with SELECT, since the driver's VALUES hangs on the testbed's old server.
var shop = schema.Files(fstest.MapFS{
	"1_fruit.sql": {Data: []byte(`
		CREATE TABLE fruit (name String) ENGINE = MergeTree ORDER BY name;
		CREATE MATERIALIZED VIEW shouts ENGINE = Memory AS SELECT upper(name) AS name FROM fruit;`)},
	"2_seed.sql": {Data: []byte(`INSERT INTO fruit SELECT 'fig; ripe' AS name`)},
})

// ask returns a query's one value, through a client of its own.
func ask(t testing.TB, dsn, query string, args ...any) string {
	t.Helper()
	value, err := tryAsk(t.Context(), dsn, query, args...)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func tryAsk(ctx context.Context, dsn, query string, args ...any) (value string, err error) {
	db, err := sql.Open("clickhouse", dsn)
	if err != nil {
		return "", err
	}
	defer db.Close()
	return value, db.QueryRowContext(ctx, query, args...).Scan(&value)
}

func exists(t testing.TB, dsn, name string) bool {
	t.Helper()
	return ask(t, dsn, "SELECT count() FROM system.databases WHERE name = ?", name) == "1"
}

func mustExec(t testing.TB, h *database.Handle, statement string) {
	t.Helper()
	if _, err := h.DB.ExecContext(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}

func TestNoTestSeesAnothersChanges(t *testing.T) {
	t.Parallel()
	var tests sync.WaitGroup
	var servers sync.Map
	for range 8 {
		tests.Go(func() {
			outcome := spytest.Run(t, func(t testing.TB) {
				h := clickhouse.New(t, clickhouse.Options{Image: image, Schema: shop})
				servers.Store(h.ContainerID, true)
				mustExec(t, h, "INSERT INTO fruit SELECT 'plum' AS name")
				got := ask(t, h.DSN, "SELECT arrayStringConcat(arraySort(groupArray(name)), '|') FROM shouts")
				if want := "FIG; RIPE|PLUM"; got != want {
					t.Errorf("shouts holds %q, want %q", got, want)
				}
				mustExec(t, h, "DROP TABLE shouts")
			})
			if outcome.Failed {
				t.Error(outcome.Log)
			}
		})
	}
	tests.Wait()
	count := 0
	for range servers.Range {
		count++
	}
	if count != 1 {
		t.Errorf("the tests used %d servers", count)
	}
}

func TestCleanupDropsTheDatabaseAndItsEntry(t *testing.T) {
	t.Parallel()
	bystander := clickhouse.New(t, clickhouse.Options{Image: image})
	h := clickhouse.New(t, clickhouse.Options{Image: image, Schema: shop})
	if d, ok := listed(t, h); !ok || d.State != inventory.Leased || !d.InUse || d.Bytes == 0 || d.Run == "" || time.Since(d.Changed) > time.Hour {
		t.Errorf("the server lists it as %+v", d)
	}
	leaked, err := sql.Open("clickhouse", h.DSN)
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
	if _, ok := listed(t, h); ok || exists(t, bystander.DSN, h.Name) {
		t.Error("the database or its entry is left")
	}
	if _, err := tryAsk(t.Context(), h.DSN, "SELECT 1"); err == nil {
		t.Error("the DSN still works")
	}
	if _, err := leaked.ExecContext(t.Context(), "INSERT INTO fruit SELECT 'late' AS name"); err == nil {
		t.Error("a leaked connection still writes")
	}
}

func listed(t testing.TB, h *database.Handle) (inventory.Database, bool) {
	t.Helper()
	servers, err := sharedserver.Servers(t.Context(), engine.Of(docker.Default(t)))
	if err != nil {
		t.Fatal(err)
	}
	databases, err := servers[slices.IndexFunc(servers, func(s sharedserver.Server) bool { return s.ID == h.ContainerID })].Databases(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if i := slices.IndexFunc(databases, func(d inventory.Database) bool { return d.Name == h.Name }); i >= 0 {
		return databases[i], true
	}
	return inventory.Database{}, false
}

func TestBothPortsAnswerFromOutsideAndFromAContainer(t *testing.T) {
	t.Parallel()
	h := clickhouse.New(t, clickhouse.Options{Image: image, Schema: shop})
	if h.Ports["native"] != h.Port {
		t.Errorf("Ports = %v, and Port = %d", h.Ports, h.Port)
	}
	url := "http://" + net.JoinHostPort(h.Host, strconv.Itoa(h.Ports["http"])) + "/?database=" + h.Name
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("SELECT name FROM fruit"))
	if err != nil {
		t.Fatal(err)
	}
	request.SetBasicAuth(h.User, h.Password)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != "fig; ripe\n" {
		t.Errorf("over HTTP: %q, %v", body, err)
	}

	got := docker.Default(t).Run(t, docker.Options{
		Image: image, Networks: []docker.Link{{Network: h.Inside.Network}},
		Command: []string{
			"clickhouse-client", "--host", h.Inside.Host, "--port", strconv.Itoa(h.Inside.Port),
			"--password", h.Password, "--database", h.Name, "--query", "SELECT name FROM fruit",
		},
	})
	if got != "fig; ripe" {
		t.Errorf("from a container: %q", got)
	}
}

func TestAFailingStatementNamesItsLineAndLeavesNothing(t *testing.T) {
	t.Parallel()
	bystander := clickhouse.New(t, clickhouse.Options{Image: image})
	var name string
	spytest.Fails(t, func(t testing.TB) {
		clickhouse.New(t, clickhouse.Options{Image: image, Schema: schema.Steps(
			schema.Func(func(_ context.Context, h *database.Handle) error {
				name = h.Name
				return nil
			}),
			schema.SQL("CREATE TABLE a (n Int8) ENGINE = Memory;\nCREATE TABLE b (\nn Int8,\n)) ENGINE = Memory"),
		)})
	}, "schema.SQL:4:", "Syntax error")
	if exists(t, bystander.DSN, name) {
		t.Errorf("database %s is left", name)
	}
}

// holdInChild starts a process that is a run of its own and holds a database.
// server gives its existing server, and is called only in the parent.
func holdInChild(t *testing.T, server func() *database.Handle) (name string, kill func()) {
	child := childtest.Command(t, func(t *testing.T) {
		fmt.Println(clickhouse.New(t, clickhouse.Options{}).Name)
		select {}
	}, "-test.timeout=2m")
	child.Env = append(child.Env, "ZUKHRUF_TESTING_RUN_ID=", "ZUKHRUF_TESTING_RUN_DIR=", "ZUKHRUF_TESTING_CLICKHOUSE_URL="+server().URL)
	output, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err == nil {
		_, err = fmt.Fscanln(output, &name)
	}
	if err != nil {
		t.Fatal(err)
	}
	return name, func() {
		_ = child.Process.Kill()
		_ = child.Wait()
	}
}

func TestOnAnExistingServerOnlyADeadProcessesDatabaseIsDropped(t *testing.T) {
	t.Parallel()
	const lookalike = "zukhruf1_0123456789abcdef"
	server := sync.OnceValue(func() *database.Handle {
		return clickhouse.Start(t, clickhouse.Options{Image: image, Database: lookalike})
	})
	name, kill := holdInChild(t, server)

	// Each spelling of the URL is a newcomer to the server, and sweeps it.
	newcomer := server().URL + "?"
	arrive := func() *database.Handle {
		newcomer += "&"
		return clickhouse.New(t, clickhouse.Options{URL: newcomer, Schema: shop})
	}
	live := arrive()
	if !exists(t, live.DSN, name) {
		t.Fatal("a live process lost its database")
	}
	kill()
	expect.EventuallyTrue(t, "the dead process's database is dropped", func() bool { return !exists(t, arrive().DSN, name) })
	if !exists(t, live.DSN, lookalike) {
		t.Error("a database that we did not make was dropped")
	}

	mustExec(t, server(), "KILL QUERY WHERE query_id LIKE 'zukhruf1_%' ASYNC")
	presences := "SELECT count() FROM system.processes WHERE query_id LIKE 'zukhruf1_%' AND NOT is_cancelled"
	expect.EventuallyTrue(t, "a killed presence comes back", func() bool { return ask(t, live.DSN, presences) != "0" })
}

func TestStartTakesTheServersOptions(t *testing.T) {
	t.Parallel()
	o := clickhouse.Options{
		Image: image, Schema: shop, User: "app", Password: `p@:/?#'"\ $é]]>`, Database: "my `shop`",
		Settings: map[string]string{"max_threads": "7"},
	}
	h := clickhouse.Start(t, o)
	if got := ask(t, h.DSN, "SELECT currentDatabase() FROM fruit"); got != o.Database {
		t.Errorf("the database is %q", got)
	}
	if got := ask(t, h.DSN, "SELECT value FROM system.settings WHERE name = 'max_threads'"); got != "7" {
		t.Errorf("max_threads = %s", got)
	}
	if _, err := h.As("app", "wrong").Query(t.Context(), "SELECT 1"); err == nil {
		t.Error("a wrong password was accepted")
	}
	if err := h.Cleanup(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := tryAsk(t.Context(), h.DSN, "SELECT 1"); err == nil {
		t.Error("the server still answers")
	}
}

func TestASchemaThatMakesSomethingServerWideWorksEveryTime(t *testing.T) {
	t.Parallel()
	const create = "CREATE DATABASE made_by_schema"
	server := subject.Private(t)
	// The first test's server still has what its schema made when the second starts.
	first := server.Lease(t, asCode(create))
	if second := server.Lease(t, schema.SQL(create)); second.ContainerID == first.ContainerID {
		t.Error("the two tests share a server")
	}
}

func TestWhatTheImageCannotTakeIsRefusedByName(t *testing.T) {
	t.Parallel()
	for want, o := range map[string]clickhouse.Options{
		"Options.User":     {User: "a b"},
		"Options.Password": {Password: "a<b"},
		"Options.Settings": {Settings: map[string]string{"a><b": "1"}},
	} {
		o.Image = image
		spytest.Fails(t, func(t testing.TB) { clickhouse.Start(t, o) }, want)
	}
}
