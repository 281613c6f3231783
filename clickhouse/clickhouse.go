// Package clickhouse gives a test a fresh ClickHouse database.
//
// [New] makes one on a shared server, and [Start] on a server of the test's
// own, where it may create users and functions. Both need [Options.Image]:
// ClickHouse changes too much between releases for a default to be right.
//
// The handle's DB, DSN, URL and Port speak the native protocol, through
// clickhouse-go. Its Ports has "native" and "http".
package clickhouse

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

// Options describes a database and its server. Image or URL is required.
type Options struct {
	Engine *docker.Engine // default: [docker.Default]
	Image  string         // such as "clickhouse:26.3"
	Schema schema.Schema  // default: empty

	// URL is an existing server for [New] to use instead of a container, as
	// clickhouse://user:password@host:port. The server must have
	// the major version of Image, and the Settings.
	//
	// It defaults to $ZUKHRUF_TESTING_CLICKHOUSE_URL, unless Engine, User,
	// Password, Database or Env is set. Those need a server of our own.
	URL string

	// User defaults to the image's CLICKHOUSE_USER, or "default". If the schema makes
	// a dictionary that logs in as "default" with no password, it is "zukhruf" instead.
	User     string
	Password string // default: random
	Database string // the name of [Start]'s database; default: CLICKHOUSE_DB, or "test"

	Env, Labels map[string]string
	// Settings apply to every session, such as "join_use_nulls": "1".
	Settings map[string]string

	Memory int64   // bytes; default: sized from the engine, and at least 2 GiB
	CPUs   float64 // default: no limit
}

// New returns a fresh database on the shared server for o, or on o.URL. It is
// dropped when the test ends.
func New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	return acquire.With(t, "clickhouse.New", withSchemaNeeds(dialect.New), o.inner())
}

// Start returns a database on a server of the test's own, which is removed when
// the test ends.
func Start(t testing.TB, o Options) *database.Handle {
	t.Helper()
	return acquire.With(t, "clickhouse.Start", withSchemaNeeds(dialect.Start), o.inner())
}

func (o Options) inner() sqldb.Options {
	return sqldb.Options{
		Engine: engine.Of(o.Engine), Image: o.Image, Schema: migration.Of(o.Schema), URL: o.URL,
		User: o.User, Password: o.Password, Database: o.Database,
		Env: o.Env, Labels: o.Labels, Settings: o.Settings, Memory: o.Memory, CPUs: o.CPUs,
	}
}
