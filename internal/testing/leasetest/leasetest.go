// Package leasetest is the suite that every server dialect runs on a real
// engine. It checks what package lease promises, through the dialect's public
// functions, on servers that it starts and removes.
package leasetest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// Soak says whether tests run at full size. The soak build tag sets it too.
var Soak = flag.Bool("soak", false, "run the database suite at full size, which takes minutes")

// size is small in the ordinary suite, and full under -soak.
func size(small, full int) int {
	if *Soak {
		return full
	}
	return small
}

// Options converts to a dialect's own Options.
type Options struct {
	Engine                   *docker.Engine
	Image                    string
	Schema                   schema.Schema
	URL                      string
	User, Password, Database string
	Env, Labels, Settings    map[string]string
	Memory                   int64
	CPUs                     float64
}

// Subject is a dialect under test.
type Subject struct {
	// New and Start convert the options and call the dialect's own.
	New, Start func(testing.TB, Options) *database.Handle
	// Open is an independent client: a pool on a DSN.
	Open func(dsn string) (*sql.DB, error)

	Syntax sqlscript.Syntax
	Image  string // if the dialect has no default
	Admin  string // the default Options.User
	// Databases is a query for the names of all databases on a server.
	Databases string
	// Templates says that a schema is applied once for a server.
	Templates bool
	// SlowToStart leaves the tests that replace a server, or need a server apart, to [Soak].
	// Set it only if a faster dialect runs them on the same code.
	SlowToStart bool
}

// Run runs the suite as parallel subtests. It starts several servers.
func Run(t *testing.T, s Subject) {
	common, full := s.Private(t), *Soak || !s.SlowToStart
	for name, test := range map[string]func(*testing.T, *Server){
		"EachTestGetsAFreshDatabaseWhoseDSNEndsWithIt": testFresh,
		"AFailedMigrationIsNamedAndLeavesNothing":      testFailedMigration,
		"AKilledRunsDatabasesGoAndALiveRunsStay":       testKilledRun,
		"RunsThatPassOneAfterAnotherLeaveNothing":      testRunsInARow,
		"AKilledMigrationHarmsNoLaterProcess":          testKilledMigration,
		"AFailedTestsDatabaseIsKeptOnRequest":          testKeep,
		"ManyProcessesHoldManyDatabasesAtOnce":         testMany,
		"ItTakesMoreConnectionsThanAStockServer":       testConnections,
		"ASuccessIsSilentAndLeavesNoGoroutine":         testSilent,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, common)
		})
	}
	t.Run("OneServerFromColdToStopped", func(t *testing.T) {
		t.Parallel()
		server := s.Private(t)
		_ = t.Run("RacingProcessesGetOneServerAndOneMigration", func(t *testing.T) { testRace(t, server) }) &&
			t.Run("ItsSizeStaysBounded", func(t *testing.T) { testBounded(t, server) }) &&
			full &&
			t.Run("OnceATestHasChangedItItIsRetired", func(t *testing.T) { testRetired(t, server) }) &&
			t.Run("OnceStoppedItIsReplaced", func(t *testing.T) { testStopped(t, server) })
	})
	if s.Templates && full {
		t.Run("SchemasThatStartAlikeShareTemplatesAndTheServerOfTheirRole", func(t *testing.T) {
			t.Parallel()
			testLayers(t, s.Private(t))
		})
	}
	t.Run("OnAnExistingServerOnlyOurOwnIsTouched", func(t *testing.T) {
		t.Parallel()
		testExisting(t, s)
	})
}

// Server is the options of a shared server that nothing else uses.
type Server struct {
	Subject
	id string
}

const (
	serverLabel    = "dev.zukhruf.testing.suite"
	serverVariable = "ZUKHRUF_TESTING_SUITE_SERVER"
)

// Private returns a server that is started at its first use and removed, with
// any servers apart, when t ends. In a [Server.Child] it is the parent's.
func (s Subject) Private(t testing.TB) *Server {
	if id := os.Getenv(serverVariable); id != "" {
		return &Server{s, id}
	}
	server := &Server{s, rand.Text()}
	t.Cleanup(func() { server.remove(t) })
	return server
}

func (s *Server) remove(t testing.TB) {
	for _, id := range s.Containers(t) {
		expect.NoError(t, Engine(t).RemoveContainer(context.Background(), id))
	}
}

// Engine returns the engine that the servers are on.
func Engine(t testing.TB) *engine.Engine {
	return acquire.Do(t, "", container.EngineForServers)
}

func (s *Server) password() string { return "Pw1" + s.id }

// Options returns the server's options, with a schema.
func (s *Server) Options(migrations schema.Schema) Options {
	return Options{Image: s.Image, Schema: migrations, Password: s.password(), Labels: map[string]string{serverLabel: s.id}}
}

// Lease returns a database on the server.
func (s *Server) Lease(t testing.TB, migrations schema.Schema) *database.Handle {
	t.Helper()
	return s.New(t, s.Options(migrations))
}

// Containers returns the ids of the server and of its servers apart.
func (s *Server) Containers(t testing.TB) (ids []string) {
	list, err := Engine(t).API().ContainerList(context.Background(), client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", serverLabel+"="+s.id),
	})
	expect.NoError(t, err)
	for _, c := range list.Items {
		ids = append(ids, c.ID)
	}
	return ids
}

// observer returns an administrator's handle, from which the server can be watched.
func (s *Server) observer(t testing.TB) *database.Handle {
	return s.Lease(t, schema.Schema{}).As(s.Admin, s.password())
}

// names asks the server itself for all its databases.
func (s Subject) names(t testing.TB, admin *database.Handle) (names []string) {
	t.Helper()
	rows, err := admin.Query(context.Background(), s.Databases)
	expect.NoError(t, err)
	for _, row := range rows {
		for _, name := range row {
			names = append(names, name.(string))
		}
	}
	return names
}

// Inventory returns h's server, as a process with no driver sees it.
func Inventory(t testing.TB, h *database.Handle) (sharedserver.Server, []inventory.Database) {
	t.Helper()
	servers, err := sharedserver.Servers(context.Background(), Engine(t))
	expect.NoError(t, err)
	i := slices.IndexFunc(servers, func(s sharedserver.Server) bool { return s.ID == h.ContainerID })
	if i < 0 {
		t.Fatalf("server %s is not among %v", h.ContainerID, servers)
	}
	databases, err := servers[i].Databases(context.Background())
	expect.NoError(t, err)
	return servers[i], databases
}

func (s Subject) workload() workload.Workload {
	return workload.Workload{Syntax: s.Syntax, Tables: 3}
}

// migrations returns a small schema. Each version has a template of its own.
func (s Subject) migrations(version string) schema.Schema {
	return schema.SQL(s.workload().Script() + "-- " + version + "\n")
}

// use fails unless h is fresh, and leaves it dirty.
func (s Subject) use(t testing.TB, h *database.Handle) {
	t.Helper()
	ctx := context.Background()
	if s.Syntax != sqlscript.ClickHouse {
		expect.NoError(t, s.workload().Test(ctx, h.DB))
		return
	}
	// Old servers take no INSERT with VALUES from the driver.
	_, err := h.DB.ExecContext(ctx, "ALTER TABLE t0 DROP COLUMN amount")
	expect.NoError(t, err)
}

// answers reports whether a new client can query a DSN's tables.
func (s Subject) answers(dsn string) bool {
	db, err := s.Open(dsn)
	if err != nil {
		return false
	}
	defer db.Close()
	var count int
	return db.QueryRow("SELECT count(*) FROM t0").Scan(&count) == nil
}

func ours(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, ledger.NamePrefix) || strings.HasPrefix(name, ledger.NamePrefix+"ledger")
	})
}
