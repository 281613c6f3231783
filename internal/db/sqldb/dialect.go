// Package sqldb gives a test a fresh SQL database on a shared, dedicated or
// existing server. It is written once for all dialects.
//
// A dialect package fills in a [Dialect], implements [Admin], and forwards its
// New and Start to [Dialect.New] and [Dialect.Start]. This package describes the
// server's container, logs in to it, applies schemas and builds handles. Package
// lease decides when databases are made and dropped.
package sqldb

import (
	"context"
	"database/sql"

	"github.com/moby/moby/api/types/image"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// Dialect is what differs between database servers.
type Dialect struct {
	// Name is the package's name. It starts error messages, and in upper case
	// it names ZUKHRUF_TESTING_<NAME>_URL.
	Name string

	// Image, User and Database are the defaults of the options with these names.
	// If Image is empty, that option is required.
	Image, User, Database string
	// ImageDefaults, if set, returns the administrator and the database that the
	// image sets. They take precedence over User and Database. Either may be "".
	ImageDefaults func(Config) (user, database string)
	// ImageData, if set, returns paths that exist in a new container only if a
	// database is baked into its image. Such an image is refused. The paths must
	// not be hidden by a tmpfs.
	ImageData func(Config) []string

	Driver    Driver
	Migration migration.Dialect

	// Container describes a server: Port, and whichever of Command, Env, Tmpfs,
	// Ports, Files, Edit, Ready and ReadyTimeout it needs. If the image cannot
	// take one of the user's options, it returns an error that names the option.
	// This package adds the image, password, resources, network, readiness check
	// and the user's Env and Labels.
	Container func(Config) (container.Options, error)
	// Local, if set, lets servers run as processes of this machine.
	Local *Local
	// BootFunctions, if set, returns a bash script that defines functions named after
	// programs that the official entrypoint calls. They take out its waits, or its
	// temporary server, and a client must see no difference. They may keep files
	// in the folder $zukhruf_scratch.
	BootFunctions func(Config) (string, error)
	// PasswordVariable is the variable that gives the image its password.
	PasswordVariable string
	// Ports names the container's ports for Handle.Ports, if there are several.
	Ports map[string]int
	// MinMemory is the lower bound of a server's default memory limit.
	MinMemory int64
	// PickImage, if set, chooses the image or refuses to run one, before anything
	// is pulled. It is given Options.Image, which may be empty, and Image is
	// ignored.
	PickImage func(ctx context.Context, owner fixture.Owner, e *engine.Engine, given string) (string, error)
	// Platform, if set, gives the platform to run an image as, or "".
	Platform func(image string) string

	// AdminDatabase, if set, is the database that readiness checks and admin
	// sessions log in to. It is for an image that does not create Config.Database.
	AdminDatabase string
	// Prepare, if set, sets up a dedicated server before its schema is applied,
	// for example by creating c.Database. db is logged in to AdminDatabase.
	Prepare func(ctx context.Context, db *sql.DB, c Config) error
	// Folder, if set, lets dedicated servers boot from a cached data folder.
	Folder *Folder

	// ParseURL reads an existing server's URL. The driver that it returns keeps
	// the URL's other parameters, such as those for TLS. Its errors must not
	// show the password.
	ParseURL func(url string) (database.Login, Driver, error)

	// Facts compare an existing server with a test's options.
	Facts Facts

	// Connect logs in to a shared or existing server, and makes its ledger if it
	// has none. Many processes may do so at once.
	Connect func(context.Context, Server) (Admin, error)

	// Clones says that the dialect's shared servers have templates. It is needed
	// before there is an [Admin] to ask.
	Clones bool

	// Scripts reap and list a shared server's databases from inside its container.
	Scripts inventory.Scripts
	// Client is the sh script that zukhruf connect runs in a server's container. It
	// starts the dialect's own client with the script's arguments, logged in as
	// $ZUKHRUF_USER with $ZUKHRUF_PASSWORD to $ZUKHRUF_DATABASE.
	Client string

	// ServerWide, if set, reports whether a statement may make or change something
	// that belongs to the whole server, such as a role. Its schema then gets a
	// server apart, or a dedicated server if Clones is false. A false positive
	// costs only that extra server.
	ServerWide func(statement string) bool
	// Protocol, if set, lets a schema's code be stopped before it changes a global
	// setting on the common server.
	Protocol *Protocol
	// Refused, if set, reports whether an error is a refused login that waiting
	// will not cure. The same login is then tried with Driver.TLS.
	Refused func(error) bool
	// Advice, if set, returns advice to add to a schema's error, or "". It is
	// given Options.Image, which is empty for an existing server, and whether the
	// database is on a dedicated server.
	Advice func(err error, image string, dedicated bool) string
	// Clash, if set, reports whether a schema failed because a server-wide object,
	// such as a role, already exists.
	Clash func(error) bool
}

// Driver is a dialect's [database.Driver].
type Driver struct {
	Render func(database.Login) (dsn, url string)
	Open   func(dsn string) (*sql.DB, error)
	// TLS, if set, is the driver to try when the server refuses this unencrypted
	// one.
	TLS *Driver
}

// OpenAs returns a new pool for a login, without connecting.
func (d Driver) OpenAs(login database.Login) (*sql.DB, error) {
	dsn, _ := d.Render(login)
	return d.Open(dsn)
}

// newHandle is [database.New] with this driver.
func (d Driver) newHandle(fields database.Handle, release func(context.Context) error) (*database.Handle, error) {
	return database.New(database.Driver{Render: d.Render, Open: d.Open}, fields, release)
}

// Protocol finds the statements that change global settings in what a client sends.
type Protocol struct {
	// Frame reads the start of a client's next message. It returns the message's
	// whole size, or 0 if it needs more bytes to tell, and the offset from which
	// the message holds SQL, or 0 if it holds none.
	Frame func(start []byte) (size, sql int)
	// ChangesSetting reports whether a statement changes a setting for sessions in
	// other databases, or changes how the administrator logs in.
	ChangesSetting func(statement, administrator string) bool
}

// Config is a server's options, with the defaults filled in.
type Config struct {
	Image     string
	Inspected image.InspectResponse // the engine's description of Image
	Dedicated bool
	// Forwarded says that a test's connections may reach the server from the container's own
	// loopback, as they do from outside a cluster.
	Forwarded bool

	User, Database string
	// Password is the one that the user gave, or "" for a random one. It is here
	// only to be validated, and the dialect must not put it in the container's
	// options.
	Password string

	Env, Settings map[string]string // as the user gave them
	Memory        int64             // the container's limit, or the engine's memory if it has no limit
}

// Folder says how a dedicated server boots from a copy of a data folder that
// the image's entrypoint has initialised.
type Folder struct {
	// Path is the data folder, which [Dialect.Container] puts on a tmpfs. To fill
	// the cache, a server is started with a volume mounted there instead, and is
	// then stopped with SIGTERM.
	Path string
	// Renew returns a shell script that gives a copy its own server identity. It
	// runs as the image's user in the copy, before the entrypoint.
	Renew func() string
	// SetPassword changes the password of c.User on a server that has booted from
	// a copy.
	SetPassword func(ctx context.Context, db *sql.DB, c Config, password string) error
}
