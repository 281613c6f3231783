// Package lease gives a test a fresh database on a shared, dedicated or
// existing server. It is written once for all dialects.
//
// A dialect package fills in a [Dialect], implements [Admin], and forwards its
// New and Start to [Dialect.New] and [Dialect.Start]. That is enough to create
// and migrate a database for each test. An Admin that is also a [Cloner] gets
// templates and spares, a [Fencer] gets drops behind the test, and a [Resetter]
// gets its used databases back.
//
// Each shared or existing server holds a [Ledger] of the databases that we
// made on it. An entry is written before its database is created and removed
// after it is dropped, and nothing without an entry is ever touched. Processes
// agree through the ledger alone, so any of them may die at any step.
package lease

import (
	"context"
	"database/sql"
	"testing"

	"github.com/moby/moby/api/types/image"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// Options is a dialect's public Options, which converts to it.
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

// Dialect is what differs between database servers.
type Dialect struct {
	// Name is the package's name. It starts error messages, and in upper case
	// it names ZUKHRUF_TESTING_<NAME>_URL.
	Name string

	// The defaults of the options with these names. With no default image, the
	// option is required.
	Image, User, Database string

	Driver    handle.Driver
	Migration migration.Dialect

	// Container describes a server: Port, and whichever of Command, Env, Tmpfs,
	// Ports, Files, Edit and ReadyTimeout it needs. It refuses by name what the
	// image cannot take. The layer adds the image, password, resources, network,
	// readiness check and the user's Env and Labels.
	Container func(Config) (docker.Options, error)
	// PasswordVariable is the variable that gives the image its password.
	PasswordVariable string
	// Ports names the container's ports for Handle.Ports, if there are several.
	Ports map[string]int
	// MinMemory is the least that a server is given by default.
	MinMemory int64
	// PickImage, if set, chooses the image or refuses to run one, before anything
	// is pulled. It is given Options.Image, and replaces the default.
	PickImage func(t testing.TB, e *docker.Engine, given string) (string, error)
	// Platform, if set, gives the platform to run an image as, or "".
	Platform func(image string) string

	// AdminDatabase, if set, is the database that readiness checks and
	// [Server.Login] name, for an image that does not create Config.Database.
	AdminDatabase string
	// Prepare, if set, finishes a dedicated server before its schema is applied,
	// as by creating c.Database. db is logged in to AdminDatabase.
	Prepare func(ctx context.Context, db *sql.DB, c Config) error
	// Folder, if set, lets dedicated servers boot from a cached data folder.
	Folder *Folder

	// ParseURL reads an existing server's URL. The driver that it returns keeps
	// the URL's other parameters, such as those for TLS. Its errors must not
	// show the password.
	ParseURL func(url string) (handle.Login, handle.Driver, error)

	// Connect logs in to a shared or existing server, and makes its ledger if it
	// has none. Many processes may do so at once.
	Connect func(context.Context, Server) (Admin, error)

	// Clones says, before there is a server to ask, that the Admin is a [Cloner].
	Clones bool

	// Scripts reap and list a shared server's databases from inside its container.
	Scripts inventory.Scripts

	// ServerWide, if set, reports whether a statement may make or change
	// something that belongs to the whole server, such as a role. Its schema
	// then gets a shared server of its own, or without Clones a dedicated
	// one. A needless true costs only that.
	ServerWide func(statement string) bool
	// Clash, if set, reports whether a schema failed because such a thing exists.
	Clash func(error) bool
}

// Config is a server's options, with the defaults filled in.
type Config struct {
	Image     string
	Inspected image.InspectResponse // what the engine says of Image
	Dedicated bool

	User, Database string
	// Password is the one that the user gave, or "" for a random one. It is here
	// to be checked, and must not go into the container's description.
	Password string

	Env, Settings map[string]string // the user's
	Memory        int64             // the container's limit, or with none the engine's memory
}

// Folder says how a dedicated server boots from a copy of a data folder that
// the image's entrypoint has initialised.
type Folder struct {
	// Path is the data folder. It is on a tmpfs of [Dialect.Container]. To fill
	// the cache, a volume is mounted there, and the server is ended with TERM.
	Path string
	// Renew returns a shell script that gives a copy its own server identity. It
	// runs as the image's user in the copy, before the entrypoint.
	Renew func() string
	// SetPassword gives c.User a password on the running copy.
	SetPassword func(ctx context.Context, db *sql.DB, c Config, password string) error
}

// Server is a shared or existing server, as [Dialect.Connect] needs it.
type Server struct {
	Login  handle.Login // an administrator's
	Driver handle.Driver

	// Existing says that the server is the user's. No server-wide setting may
	// change, and Login may lack some privileges.
	Existing bool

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
	// Create makes an empty database.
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

// Globals is a [Cloner] that can see what belongs to the whole server. With it,
// a schema that is code is found to need a server of its own, and a migration
// that failed half way can be tried again. It is not used on an existing server.
type Globals interface {
	// Globals lists roles, users and the like, less the logins of leases, in a
	// spelling of the dialect's choice.
	Globals(ctx context.Context) ([]string, error)
	// DropGlobals removes some of those, after the database that made them is gone.
	DropGlobals(ctx context.Context, globals []string) error
}

// Restorer is a [Globals] whose list has the server's settings with their
// values, so that a changed one looks like a new global.
type Restorer interface {
	// Restore gives settings the values that they have in an earlier list.
	Restore(ctx context.Context, earlier []string) error
}
