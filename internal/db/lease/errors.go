package lease

import (
	"errors"
	"fmt"
)

var (
	// ErrApart says that a schema changes what belongs to the whole server, and so
	// needs a server apart: a shared server for it and the schemas that start with it.
	ErrApart = errors.New("the schema needs a server of its own")

	// ErrSpoiledBySchema is [ErrApart] for a schema that has already changed the common
	// server, which was retired. The caller should tell the next one, by [Manager.RememberApart].
	ErrSpoiledBySchema = fmt.Errorf("%w, and has changed the common one", ErrApart)

	// ErrNeedsStart is wrapped by [Admin.Seal] when a schema has made something that
	// would not work in a copy of its database.
	ErrNeedsStart = errors.New("the schema cannot work in a copy of its database: use Start, which gives the test a server of its own")

	// ErrNoClone says that a copy of a database would differ from the original in
	// a way that a test could notice.
	//
	// When [Admin.Clone] returns it, the schema is applied to each test's database.
	// If that is impossible, or if [Admin.Create] returns it because the original is
	// what the image made, the acquisition fails with it. The test then needs a
	// dedicated server.
	ErrNoClone = errors.New("a copy would differ from the original")

	// ErrContended says that other tests have changed one shared server after another
	// before this one got a database. The test then needs a dedicated server.
	ErrContended = errors.New("other tests keep changing the shared server")

	// errReplaced says that this process must look for the server again.
	errReplaced = errors.New("the server has been replaced")

	// errEvicted says that a template was dropped to make room, after this session had found it.
	errEvicted = errors.New("the template has been evicted")

	// errTakenOver says that another process has claimed an entry of a session that is still open.
	errTakenOver = errors.New("was removed by another process, because this one had lost its connection to the server")

	// errBadBase says that a prefix's template cannot be made, or cannot be built upon.
	errBadBase = errors.New("the schema cannot start from this prefix")

	// errBusy says that another process is working on an entry.
	errBusy = errors.New("another test is applying the schema")
)

// PermanentError wraps an error that another attempt would only repeat, such as
// that of a broken migration.
type PermanentError struct{ Err error }

func (e PermanentError) Error() string { return e.Err.Error() }
func (e PermanentError) Unwrap() error { return e.Err }

// ApartError wraps [ErrApart], and says which schema or prefix needs the server.
type ApartError struct {
	Key string
	Err error
}

func (e ApartError) Error() string { return e.Err.Error() }
func (e ApartError) Unwrap() error { return e.Err }

// SpoiledError says that a shared server can give no more tests a fresh database,
// because its state has changed.
type SpoiledError struct {
	Changes string // names the first few things that differ
}

func (e SpoiledError) Error() string {
	return "a test changed what belongs to the whole server (" + e.Changes + ")"
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
