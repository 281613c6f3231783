// Package postgres gives each test a fresh, migrated PostgreSQL database.
//
//	var migrations = schema.Files(os.DirFS("migrations"))
//
//	func TestCheckout(t *testing.T) {
//		db := postgres.New(t, postgres.Options{Schema: migrations})
//		store := orders.NewStore(db.DB)
//		...
//	}
//
// [New] is for most tests. It returns a database on a server that all tests, packages
// and go test commands share. The schema is applied once, and each test gets a copy.
// [Start] gives a test a whole server, which it needs to stop that server, or to
// change roles or global settings without other tests seeing it.
//
// The handle's DB is a *sql.DB that uses pgx and logs in as the superuser. [Pool]
// gives a pgx pool instead, and any other client can connect to the handle's URL.
package postgres

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// DefaultImage is the image of a server whose options name none.
const DefaultImage = "postgres:18-alpine"

// Options says which database a test wants. The zero value is an empty one on
// the default server.
//
// Tests share a server when all their options but Schema are equal.
type Options struct {
	Engine *docker.Engine // default: docker.Default
	Image  string         // must work like the official image; version 14 or later
	Schema schema.Schema  // default: empty

	// URL makes New use this existing server, and no Docker. Its user needs
	// CREATEDB. The server must have the major version of Image, and the Settings.
	//
	// It defaults to $ZUKHRUF_TESTING_POSTGRES_URL, unless Engine, User,
	// Password, Database or Env is set. Those need a server of our own.
	URL string

	User     string // the superuser; default: the image's, or "postgres"
	Password string // default: random for each server
	Database string // the one that the server starts with, which Start returns; default: the image's, or "postgres"

	Env, Labels map[string]string // the container's
	Settings    map[string]string // server parameters, such as "wal_level": "logical"

	Memory int64   // bytes, data included; default: half of the engine's. docker.Unlimited lifts it
	CPUs   float64 // default: no limit
}

// New returns a fresh database with the schema applied, on a shared or existing
// server. When the test's cleanup has run, its DSN no longer works.
//
// Roles and global settings belong to the server. If a test leaves them changed,
// later tests get a new server, so [Start] is quicker for such a test. A schema
// may create roles: it then gets a shared server of its own.
func New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	return acquire.With(t, "postgres.New", dialect.New, o.inner())
}

// Start returns a database with the schema applied, on a server of the test's
// own, which the test's cleanup removes.
func Start(t testing.TB, o Options) *database.Handle {
	t.Helper()
	return acquire.With(t, "postgres.Start", dialect.Start, o.inner())
}

func (o Options) inner() sqldb.Options {
	return sqldb.Options{
		Engine: engine.Of(o.Engine), Image: o.Image, Schema: migration.Of(o.Schema), URL: o.URL,
		User: o.User, Password: o.Password, Database: o.Database,
		Env: o.Env, Labels: o.Labels, Settings: o.Settings, Memory: o.Memory, CPUs: o.CPUs,
	}
}
