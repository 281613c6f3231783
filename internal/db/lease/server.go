// Package lease gives a test a fresh database on a server that many tests and
// processes share. It knows nothing of tests, Docker or SQL, so a "database" here
// is any part of a server that can be created and dropped, such as a bucket.
//
// The caller describes a server by a [Server], and asks a [Manager] for a [Lease].
// While a process holds leases on a server it keeps an admin session there, which
// shows other processes that it is alive. If the server has templates, a schema
// is applied once, and the session keeps a pool of spare clones for the next tests.
//
// Every database is listed in the server's [ledger.Ledger], so whatever a process
// leaves when it dies can be removed by another.
package lease

import (
	"context"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// Source is a way to find a server.
type Source struct {
	// Key identifies the server within this process.
	Key string
	// Find is called when the process does not know the server, or has lost it. It
	// may start one. lost is the error that made this acquisition give up the
	// previous server, or nil.
	Find func(ctx context.Context, lost error) (Server, error)
}

// Server describes a running server.
type Server struct {
	Host Host
	// Connect opens an admin session, and makes the ledger if there is none. Many
	// processes may do so at once. From then until Close, or the death of this
	// process, [Admin.Alive] must be true of id for every process.
	Connect func(ctx context.Context, id string) (Admin, error)
	// Refused, if set, reports whether an error is a refused login, which cannot pass with time.
	Refused func(error) bool
	// BlockHandover, if set, is called with true for each database that only this run's reaper
	// would drop, such as a leased one. It is called with false once that is no longer so.
	BlockHandover func(name string, blocked bool)

	Kind string // such as "postgres", for messages
	Run  string // the id of this process's run
	// Noun is what messages call one of its databases, if not "database".
	Noun string
	// NewName, if set, returns a unique name for a database. Default names start with [ledger.NamePrefix].
	NewName func() string

	// Existing says that the server is the user's. It has no reaper, and is never retired.
	Existing bool
	// Apart says that the server belongs to one schema, which may change the server's state
	// and must have no Prefixes. Other schemas may use the server if that one is the first of
	// their Prefixes. No process outside that schema's scope may use it.
	Apart bool
	// Stateless says that [Admin.ServerState] has nothing to list, so the ledger needs no baseline.
	Stateless bool
	// Budget is how many bytes its idle templates may take. Spares may take as many again.
	Budget int64
	// Variant is added to the ids of its templates, so that only processes with
	// the same variant share them.
	Variant string
	// RenameOnReset says that a database must get a new name before another test
	// has it, because an earlier test's client might still be able to log in.
	RenameOnReset bool
}

// Host is where a server runs: a container, or somewhere that the user looks after.
type Host interface {
	// Retire makes later calls of [Source.Find] start another server. This one stops
	// when its last client has left.
	Retire(ctx context.Context) error
	// Replaced reports whether Find would now give another server.
	Replaced(ctx context.Context) bool
	// Stopped reports whether the server has stopped, and taken its databases with it.
	// It reports false if it cannot tell.
	Stopped(ctx context.Context) bool
	// WatchExit waits until the server exits, and returns an error that explains
	// the exit. It returns nil if ctx ends first, or if it cannot tell.
	WatchExit(ctx context.Context) error
	// KeepAwake resumes the server if somebody pauses it, until stop is called.
	KeepAwake(ctx context.Context) (stop func())
}

// Admin is an administrator's session on one server. Its methods are called from
// many goroutines at once, but never two at once for one database, except for the
// template of Clone, and a Drop of a template that has already taken many seconds.
//
// Names are at most 32 bytes of a-z, 0-9 and _.
// None is ever used for a second template, so what an Admin learns about a
// template it may keep under that name for the life of the process.
type Admin interface {
	Ledger() ledger.Ledger
	Features() Features
	// Alive reports whether the session with that id may still be at work.
	Alive(ctx context.Context, id string) (bool, error)
	// ServerState lists, in any order, what a test could change that belongs to no
	// database of ours: roles, passwords, settings, other databases. Each item is a
	// name for messages, such as "role app", and may go on after a tab with a digest
	// of its value. The list must not change unless a test or a schema changes it.
	// Every acquisition waits for it, except on an existing server.
	ServerState(ctx context.Context) ([]string, error)

	// Create makes a database to apply a schema to.
	Create(ctx context.Context, name string) error
	// Drop removes a database or template, whatever clients it has. One that is
	// missing or half made is no error.
	Drop(ctx context.Context, name string) error
	// Seal turns a database that was just created and migrated into a template,
	// which never changes again. It returns about how many bytes a clone takes.
	Seal(ctx context.Context, template string) (bytes int64, err error)
	// Clone makes the fresh database name. Another process may have sealed the
	// template, or may be dropping it, which must give an error.
	Clone(ctx context.Context, template, name string) error
	// Open prepares a client for a fresh database. If template is not empty, the
	// database is a spare, and its test may come much later or never. Any process
	// may then call Open for it again.
	Open(ctx context.Context, name, template string) (Client, error)

	// Close ends all of the session's connections and goroutines.
	Close() error
}

// Features says which optional work an [Admin] can do.
type Features struct {
	Templates bool // without them, Seal and Clone are never called
	Reset     bool // without it, [Client.Reset] is never called
	// Recycle, if set, is used instead of [Client.Reset]. It makes the database name,
	// equal to a new clone of template, out of the clone used, and then drops
	// that. Any process may have left used, at any step of making, recycling
	// or dropping it. In any doubt it returns an error, and both are dropped.
	Recycle func(ctx context.Context, template, used, name string) error
}

// reuses reports whether used databases become spares again.
func (f Features) reuses() bool { return f.Reset || f.Recycle != nil }

// Client is a test's access to one database.
type Client interface {
	// Begin is the last step before a test gets the database. The test waits for it.
	Begin(ctx context.Context) error
	// Fence shuts the test out of the database. If it succeeds, the reset or drop
	// follows in the background. After any error, such as [errors.ErrUnsupported],
	// the test waits for the drop.
	Fence(ctx context.Context) (reusable bool, err error)
	// Reset makes the database name, equal to a new clone, out of the fenced one.
	// If that is another name, what is left under the old one is dropped afterwards.
	// In any doubt it returns an error, and both are dropped.
	Reset(ctx context.Context, name string) error
	// Close ends the connections of a client that no test has had.
	Close()
}

// Schema is what a test's database starts with.
type Schema struct {
	// Key identifies the schema, in at most 64 bytes.
	Key string
	// Origin is like Key, but is the same in every process. Schemas that differ may share it.
	Origin string
	Scope  Scope
	// Command identifies the go test command if the scope is [OneCommand], in at most 16 bytes.
	Command string
	// Apply migrates the database name, which admin has just created. It returns
	// [ErrApart] if the schema is about to change the state of a server that is not apart.
	Apply func(ctx context.Context, admin Admin, name string) error

	// Prefixes, if set, lists the schemas that this one starts with, the shortest first.
	// Its template is made from that of the longest one that has a template.
	Prefixes func() []Prefix
	// ApplyAfter is Apply for a database that admin has just cloned from template, which is
	// that of the prefix with the given key. It returns [ErrNoClone] if the result could differ
	// from Apply's. It returns [ErrApart] on a server apart too, since other schemas use that server.
	ApplyAfter func(ctx context.Context, admin Admin, name, template, prefixKey string) error
}

// Prefix is a schema that another starts with. Its own Prefixes are ignored: they are the
// ones before it in the list.
type Prefix struct {
	Schema
	// Build says that it gets a template if it has none, since other schemas may need it too.
	Build bool
}

// Scope is how widely a schema's template may be shared.
type Scope int

// The scopes, from the widest.
const (
	AllRuns Scope = iota
	// OneCommand is the packages of one go test command, each of which is a run.
	OneCommand
	OneRun
	OneProcess
)

// Progress shows status now and then while slow work goes on, until stop is called.
type Progress func(status func() string) (stop func())
