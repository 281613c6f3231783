package lease

import (
	"context"
	"database/sql"

	"github.com/zukhruf-testing/zukhruf/internal/handle"
)

// Server is a shared or existing server, as [Dialect.Connect] needs it.
type Server struct {
	Login  handle.Login // an administrator's
	Driver handle.Driver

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

// Admin manages the databases of one server. Its methods are called from many
// goroutines at once, but never two at once for one database, the template of
// Clone and Reset aside.
//
// Names are at most 32 bytes of a-z, 0-9 and _, and start with [NamePrefix].
// None is ever used for a second database or template, so what a dialect learns
// about a template it may keep under that name for the life of the process.
//
// An Admin is closed when the process has held no lease for a moment, and
// another is connected when there is work again.
type Admin interface {
	// Ledger returns the server's ledger.
	Ledger() Ledger
	// Alive reports whether the Admin with that [Server.Owner] may still be at
	// work. In doubt it says true.
	Alive(ctx context.Context, owner string) (bool, error)
	// ServerState lists, in any order, what a test could change that belongs to no
	// database of ours: roles, passwords, settings, other databases. Each item is a
	// name for messages, such as "role app", and may go on after a tab with a digest
	// of its value. The list must not change unless a test or a schema changes it.
	// Every acquisition waits for it, except on an existing server.
	ServerState(ctx context.Context) ([]string, error)
	// Create makes a database to apply a schema to. On a server of ours, that is a
	// copy of what the image's init scripts left in its first database.
	Create(ctx context.Context, name string) error
	// Drop removes a database or template with its logins, whatever sessions it
	// has. One that is missing or half made is no error.
	Drop(ctx context.Context, name string) error
	// Close ends all of the Admin's connections and goroutines.
	Close() error
}

// Cloner is an [Admin] that can make a database from a template, by copying or
// by rebuilding it.
type Cloner interface {
	// Seal turns a database that was just created and migrated into a template,
	// which never changes again. It returns about how many bytes a clone takes.
	Seal(ctx context.Context, template string) (bytes int64, err error)
	// Clone makes the fresh database name. Another process may have sealed the
	// template, or may be dropping it, which must give an error.
	Clone(ctx context.Context, template, name string) error
}

// Lease is a database that is about to be, or has been, a test's.
type Lease struct {
	Name           string
	Template       string // empty without a Cloner
	User, Password string // the test's login
}

// Admitter is an [Admin] that gives each lease a login of its own.
type Admitter interface {
	// Admit makes a login for the fresh database l.Name. It is called ahead of the
	// test, and a connection may be opened. If no test comes, that connection is
	// closed, and any process may call Admit for the database again.
	Admit(ctx context.Context, l Lease) (user, password string, err error)
}

// Beginner is an [Admin] with work that cannot be done ahead, such as starting
// scheduled events.
type Beginner interface {
	// Begin is the last step before a test gets the database. The test waits for it.
	Begin(ctx context.Context, l Lease) error
}

// Preconnector is an [Admin] on whose spares a connection may be opened before the
// test comes, unless it says otherwise. Without one, that is always allowed.
type Preconnector interface {
	// Preconnect opens a connection in db, the pool of the spare l, unless that
	// could harm the spare. It reports false if the connection must not be used,
	// because it may have taken on a setting that another test changed for a moment.
	Preconnect(ctx context.Context, l Lease, db *sql.DB) (usable bool, err error)
}

// Fencer is an [Admin] that can shut a test out faster than it can drop its
// database. Without one, cleanup waits for Drop.
type Fencer interface {
	// Fence makes the lease's DSN stop working. The test waits for it; Reset or
	// Drop follows behind. After an error, cleanup waits for Drop.
	Fence(ctx context.Context, l Lease) error
}

// Resetter is a [Cloner] and [Fencer] that can make a used database fresh again.
type Resetter interface {
	// Reset ends every session of the fenced lease, and makes the database equal
	// to a new clone. In any doubt it returns an error, and the database is
	// dropped. It is never called for a handle on which As was called.
	Reset(ctx context.Context, l Lease) error
	// Move makes the database name out of the fenced lease's tables. Reset follows
	// for name, and Drop for what is left. It is called where the user knows the
	// administrator's password, so that a test's pool can outlive its login.
	Move(ctx context.Context, l Lease, name string) error
}
