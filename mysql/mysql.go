// Package mysql gives each test a fresh, migrated MySQL database. It needs
// MySQL 8 or later, and uses github.com/go-sql-driver/mysql.
//
//	db := mysql.New(t, mysql.Options{Schema: migrations})
//	store := orders.NewStore(db.DB) // or sql.Open("mysql", db.DSN)
//
// [New] is for most tests. It returns a database on a shared server, and a login that
// can reach only that database. [Start] gives a test a whole server and its administrator.
// Use it to create users or databases, to change global settings, or if parallel tests
// take the same GET_LOCK name, since those names are server-wide.
//
// The default image is MySQL 9. If you run MySQL 8, set Options.Image to "mysql:8.4".
package mysql

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// Options says which database a test gets. The zero value is an empty one on mysql:lts.
type Options struct {
	Engine *docker.Engine // default: docker.Default
	Image  string         // default: mysql:lts; it must have the official image's entrypoint
	Schema schema.Schema  // default: empty

	// URL names an existing server for [New] to use in place of Docker, as
	// mysql://user:password@host:port/. Its user must be an administrator. The server must have
	// the major version of Image, and the Settings.
	//
	// It defaults to $ZUKHRUF_TESTING_MYSQL_URL, unless Engine, User,
	// Password, Database or Env is set. Those need a server of our own.
	URL string

	// The remaining options describe the server. Tests share a server only if
	// these are equal.

	User     string // the administrator; default: root
	Password string // default: random. The image takes only printable ASCII, except ', " and \
	Database string // the one that [Start] returns; default: test

	Env, Labels map[string]string // the container's
	// Settings are the server's options, named as in my.cnf. An empty value
	// gives a bare option, such as skip-log-bin.
	Settings map[string]string

	Memory int64   // in bytes, data included; default: sized from the engine
	CPUs   float64 // default: no limit
}

// New returns a fresh database on a shared or existing server, with the schema
// applied. The handle's User is a login made for this test, which may do
// anything to that database. It stops working when the test ends.
func New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	return acquire.With(t, "mysql.New", mysqlfamily.MySQL.New, o.inner())
}

// Start returns a database on a server of the test's own, with the schema
// applied. The handle's User is the server's administrator.
func Start(t testing.TB, o Options) *database.Handle {
	t.Helper()
	return acquire.With(t, "mysql.Start", mysqlfamily.MySQL.Start, o.inner())
}

func (o Options) inner() sqldb.Options {
	return sqldb.Options{
		Engine: engine.Of(o.Engine), Image: o.Image, Schema: migration.Of(o.Schema), URL: o.URL,
		User: o.User, Password: o.Password, Database: o.Database,
		Env: o.Env, Labels: o.Labels, Settings: o.Settings, Memory: o.Memory, CPUs: o.CPUs,
	}
}
