// Package sqlserver gives a test a fresh SQL Server database.
//
// [New] makes one on a shared server, and [Start] on a server of the test's
// own. Running Microsoft's image accepts its licence, so both need
// [Options.AcceptEULA], or ACCEPT_EULA=Y in the environment. An existing server
// needs neither.
//
// The handle's DSN and URL are both a sqlserver:// URL, which go-mssqldb takes.
package sqlserver

import (
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const (
	// FullImage is the default image. It is built only for linux/amd64, which an
	// ARM engine emulates.
	FullImage = "mcr.microsoft.com/mssql/server:2022-latest"
	// EdgeImage is Azure SQL Edge, which Microsoft has retired. It is the default
	// only on an ARM engine that cannot run [FullImage].
	EdgeImage = "mcr.microsoft.com/azure-sql-edge:1.0.7"
)

// Options describes a database and its server.
type Options struct {
	// AcceptEULA accepts the licence of Microsoft's image. So does ACCEPT_EULA=Y,
	// in the environment or in Env.
	AcceptEULA bool

	Engine *docker.Engine // default: [docker.Default]
	Image  string         // default: [FullImage], or failing that [EdgeImage]
	Schema schema.Schema  // default: empty

	// URL is an existing server for [New] to use instead of a container, as
	// sqlserver://user:password@host:port. The server must have
	// the major version of Image.
	//
	// It defaults to $ZUKHRUF_TESTING_SQLSERVER_URL, unless Engine, User,
	// Password, Database or Env is set. Those need a server of our own.
	URL string

	User     string // the image has only "sa"
	Password string // default: random
	Database string // the name of [Start]'s database; default: MSSQL_DB, or "test"

	// Env holds the image's settings, such as MSSQL_COLLATION, or MSSQL_PID for
	// an edition other than the image's.
	Env    map[string]string
	Labels map[string]string
	// Settings must be empty: the image takes its settings from Env.
	Settings map[string]string

	Memory int64   // bytes, at least 2 GiB; default: sized from the engine, and at least 3 GiB
	CPUs   float64 // default: no limit
}

// New returns a fresh database on the shared server for o, or on o.URL. It is
// dropped when the test ends.
func New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	return acquire.With(t, "sqlserver.New", o.dialect().New, o.inner())
}

// Start returns a database on a server of the test's own, which is removed when
// the test ends.
func Start(t testing.TB, o Options) *database.Handle {
	t.Helper()
	return acquire.With(t, "sqlserver.Start", o.dialect().Start, o.inner())
}

func (o Options) dialect() *sqldb.Dialect {
	if o.AcceptEULA || strings.EqualFold(o.Env["ACCEPT_EULA"], "Y") || strings.EqualFold(os.Getenv("ACCEPT_EULA"), "Y") {
		return licensed
	}
	return unlicensed
}

func (o Options) inner() sqldb.Options {
	return sqldb.Options{
		Engine: engine.Of(o.Engine), Image: o.Image, Schema: migration.Of(o.Schema), URL: o.URL,
		User: o.User, Password: o.Password, Database: o.Database,
		Env: o.Env, Labels: o.Labels, Settings: o.Settings, Memory: o.Memory, CPUs: o.CPUs,
	}
}
