package database

import (
	"context"
	"database/sql"
	"errors"

	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// Login is everything that a DSN says.
type Login struct {
	Host                 string
	Port                 int
	User, Password, Name string
}

// Driver is what differs between the handles of two dialects. Only a package that
// adds a dialect needs it.
type Driver struct {
	// Render formats a login as the Go driver's DSN and as a URL. It is nil for
	// an embedded database, which has no address and no logins.
	Render func(Login) (dsn, url string)

	// Open returns a new pool without connecting. It is called again for each
	// derived handle and each step of a schema, and closing one pool must leave
	// the others, and the database, as they are.
	Open func(dsn string) (*sql.DB, error)
}

// New completes h and returns it, without connecting. It is for a package that
// adds a dialect; a test gets its handle from that package.
//
// For a server, set Host, Port, User, Password and Name, and where they apply
// Ports, Image, ContainerID and Inside's Network, Host and Port. New renders
// the DSNs and URLs. For an embedded database, leave d.Render nil and set DSN
// and URL too. If h.DB is set it becomes the handle's pool; otherwise New opens one.
//
// The handle's Cleanup closes its pool and all derived ones, then calls release,
// which may be nil. Calls of release take turns, and none follows a success.
// New does not call release when it fails.
func New(d Driver, h Handle, release func(context.Context) error) (*Handle, error) {
	if d.Open == nil {
		return nil, errors.New("database: Driver.Open is required")
	}
	if d.Render != nil {
		h.render(d)
	}
	if h.DB == nil {
		var err error
		if h.DB, err = d.Open(h.DSN); err != nil {
			return nil, err
		}
	}
	h.pool = &pool{db: h.DB, driver: d}
	if release != nil {
		h.pool.release = fixture.Once(release)
	}
	return &h, nil
}

// render sets h's DSNs and URLs from its other fields.
func (h *Handle) render(d Driver) {
	login := Login{Host: h.Host, Port: h.Port, User: h.User, Password: h.Password, Name: h.Name}
	h.DSN, h.URL = d.Render(login)
	if inside := &h.Inside; inside.Host != "" {
		login.Host, login.Port = inside.Host, inside.Port
		inside.DSN, inside.URL = d.Render(login)
	}
}
