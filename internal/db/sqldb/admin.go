package sqldb

import (
	"context"
	"database/sql"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// Server is a shared or existing server, as [Dialect.Connect] needs it.
type Server struct {
	Login  database.Login // an administrator's
	Driver Driver

	// Existing says that the server is the user's. The dialect must not change any
	// server-wide setting, and Login may lack some privileges.
	Existing bool
	// GivenPassword says that tests know the administrator's password.
	GivenPassword bool

	// Owner is this admin session's id in the ledger, in 16 hex digits. From
	// Connect until Close or the death of the process, [Admin.Alive] must return
	// true for it in every process. Holding a session lock achieves that.
	Owner string
	// Run is the id of the process's run. [Dialect.Scripts] may use it to find
	// sessions that are still creating a database for that run.
	Run string
}

// Admin is a dialect's admin session on one shared or existing server. Its
// methods have the contracts of those of [lease.Admin].
type Admin interface {
	Ledger() ledger.Ledger
	Alive(ctx context.Context, owner string) (bool, error)
	ServerState(ctx context.Context) ([]string, error)
	// Create makes a database to apply a schema to. On a shared server, it starts
	// as a copy of what the image's init scripts left in the server's first
	// database.
	Create(ctx context.Context, name string) error
	// Drop also removes the database's logins.
	Drop(ctx context.Context, name string) error
	Close() error

	// Optional returns what else the dialect can do on this server.
	Optional() Optional
}

// Lease describes a test's database, before, during or after the test.
type Lease struct {
	Name           string
	Template       string // empty unless it is a clone
	User, Password string // the test's login
}

// Optional holds the operations that make a dialect faster or safer. Any field
// may be nil. If all are, each test's database is created and migrated while
// the test waits.
type Optional struct {
	// Seal and Clone give the server templates and spares. Set both or neither.
	// [lease.Admin] has their contracts.
	Seal  func(ctx context.Context, template string) (bytes int64, err error)
	Clone func(ctx context.Context, template, name string) error

	// Recycle is for a dialect whose Fence shuts all users out, and that has no
	// Reset. [lease.Features] has its contract.
	Recycle func(ctx context.Context, template, used, name string) error

	// CreateLogin creates a login for the fresh database l.Name alone. It is called
	// before the test asks for the database. If no test takes the database, any
	// process may call it for that database again.
	CreateLogin func(ctx context.Context, l Lease) (user, password string, err error)
	// Preconnect opens a connection in db, the pool of the spare l, unless that
	// could harm the spare. It reports false if the connection must be discarded,
	// because it may have picked up a setting that another test changed for a
	// moment. If Preconnect is nil, a connection is always opened and used.
	Preconnect func(ctx context.Context, l Lease, db *sql.DB) (usable bool, err error)
	// Begin does what cannot be done in advance, such as starting scheduled
	// events. The test waits for it.
	Begin func(ctx context.Context, l Lease) error
	// WriteLog makes the server log text. Once that shows in the container's output, so
	// do the lines about a failed test's statements.
	WriteLog func(ctx context.Context, text string) error

	// Fence makes the lease's DSN stop working, faster than Drop would. The test
	// waits for it, and the reset or drop follows in the background. If it fails,
	// the test waits for Drop.
	Fence func(ctx context.Context, l Lease) error
	// Reset ends every session of the fenced lease, and makes the database equal
	// to a new clone. If it cannot be sure of that, it returns an error and the
	// database is dropped. It is never called once the test has called As on its
	// handle. A dialect with Reset must also have Clone, Fence and Move.
	Reset func(ctx context.Context, l Lease) error
	// Move creates the database name and moves the fenced lease's tables into it.
	// Reset is then called for name, and Drop for the old database. It is used
	// when tests know the administrator's password, since a pool with that login
	// could reconnect to the old name after the fence.
	Move func(ctx context.Context, l Lease, name string) error
}
