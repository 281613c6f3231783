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

	// Existing says that the server is the user's. No server-wide setting may
	// change, and Login may lack some privileges.
	Existing bool
	// GivenPassword says that tests know the administrator's password.
	GivenPassword bool

	// Owner names this Admin in the ledger, in 16 hex digits. From Connect until
	// Close or the death of the process, [Admin.Alive] must be true of it for
	// every process. A session lock does that.
	Owner string
	// Run is the id of the process's run, by which [Dialect.Scripts] may find
	// sessions that are still creating a database for it.
	Run string
}

// Admin is a dialect's session on one shared or existing server. [lease.Admin]
// has the contract of each method.
type Admin interface {
	Ledger() ledger.Ledger
	Alive(ctx context.Context, owner string) (bool, error)
	ServerState(ctx context.Context) ([]string, error)
	// Create makes a database to apply a schema to. On a server of ours, that is a
	// copy of what the image's init scripts left in its first database.
	Create(ctx context.Context, name string) error
	// Drop also removes the database's logins.
	Drop(ctx context.Context, name string) error
	Close() error

	// Optional returns what else the dialect can do on this server.
	Optional() Optional
}

// Lease is a database that is about to be, or has been, a test's.
type Lease struct {
	Name           string
	Template       string // empty unless it is a clone
	User, Password string // the test's login
}

// Optional is the work that makes a dialect faster or safer. Any field may be nil.
// With none, each test's database is created and migrated while the test waits.
type Optional struct {
	// Seal and Clone, which go together, give the server templates and spares.
	// [lease.Admin] has their contracts.
	Seal  func(ctx context.Context, template string) (bytes int64, err error)
	Clone func(ctx context.Context, template, name string) error

	// Admit makes a login of its own for the fresh database l.Name. It is called ahead
	// of the test. If no test comes, any process may call it for the database again.
	Admit func(ctx context.Context, l Lease) (user, password string, err error)
	// Preconnect opens a connection in db, the pool of the spare l, unless that could
	// harm the spare. It reports false if the connection must not be used, because it
	// may have taken on a setting that another test changed for a moment. By default
	// a connection is always opened and used.
	Preconnect func(ctx context.Context, l Lease, db *sql.DB) (usable bool, err error)
	// Begin does what cannot be done ahead, such as starting scheduled events. The test waits for it.
	Begin func(ctx context.Context, l Lease) error

	// Fence makes the lease's DSN stop working, faster than Drop would. The test waits
	// for it, and the reset or drop follows behind. After an error, the test waits for Drop.
	Fence func(ctx context.Context, l Lease) error
	// Reset ends every session of the fenced lease, and makes the database equal to a
	// new clone. In any doubt it returns an error, and the database is dropped. It is
	// never called for a handle on which As was called. It needs Clone, Fence and Move.
	Reset func(ctx context.Context, l Lease) error
	// Move makes the database name out of the fenced lease's tables. Reset follows for
	// name, and Drop for what is left. It is called where the user knows the
	// administrator's password, so that a test's pool can outlive its login.
	Move func(ctx context.Context, l Lease, name string) error
}
