// Package pools is the hidden half of a database.Handle: the connection pools
// of a handle and of those derived from it, and what ends the database.
// Dialects use package handle, not this one.
package pools

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"
)

// Login is everything that a DSN says.
type Login struct {
	Host                 string
	Port                 int
	User, Password, Name string
}

// Driver is what differs between the handles of two dialects.
type Driver struct {
	// Render spells a login as the Go driver's DSN and as a URL. It is nil for
	// an embedded database, which has no address and no logins.
	Render func(Login) (dsn, url string)

	// Open returns a new pool without connecting. It is called again for each
	// derived handle and each step of a schema, and closing one pool must leave
	// the others, and the database, as they are.
	Open func(dsn string) (*sql.DB, error)

	// TLS, if set, is the driver to use when the server refuses this one, which
	// does not encrypt.
	TLS *Driver
}

// Pool is one handle's connection pool. Closing it closes those derived from it.
type Pool struct {
	DB *sql.DB
	// Release ends the database. It is nil in a derived pool.
	Release func(context.Context) error
	// Family is shared by all the pools of one database.
	*Family

	mu      sync.Mutex
	closed  bool
	derived []*Pool
}

// Family is what the pools of one database have in common.
type Family struct {
	Driver       Driver
	Impersonated atomic.Bool // whether As was called
}

// Derive opens another pool on dsn. Any failure is left for its first use.
func (p *Pool) Derive(dsn string) *Pool {
	if broken, ok := p.DB.Driver().(refusal); ok {
		return p.Refuse(broken.err)
	}
	db, err := p.Driver.Open(dsn)
	if err != nil {
		return p.Refuse(err)
	}
	return p.adopt(db)
}

// Refuse derives a pool whose every use fails with err.
func (p *Pool) Refuse(err error) *Pool { return p.adopt(sql.OpenDB(refusal{err})) }

func (p *Pool) adopt(db *sql.DB) *Pool {
	child := &Pool{DB: db, Family: p.Family}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = child.Close() // it has no connection that could fail to close
	} else {
		p.derived = append(p.derived, child)
	}
	return child
}

// Close closes the pool and those derived from it. It may be repeated.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	errs := []error{p.DB.Close()}
	for _, child := range p.derived {
		errs = append(errs, child.Close())
	}
	p.closed, p.derived = true, nil
	return errors.Join(errs...)
}

type refusal struct{ err error }

func (r refusal) Connect(context.Context) (driver.Conn, error) { return nil, r.err }
func (r refusal) Open(string) (driver.Conn, error)             { return nil, r.err }
func (r refusal) Driver() driver.Driver                        { return r }

// Slot holds a handle's pool. A database.Handle embeds one under an unexported
// name, so that this project's packages can reach the pool and users cannot.
type Slot struct{ pool *Pool }

func (s *Slot) slot() *Slot { return s }

// Holder is a pointer to a struct that embeds a [Slot].
type Holder interface{ slot() *Slot }

// Of returns h's pool, or nil if no fixture made h.
func Of(h Holder) *Pool { return h.slot().pool }

// Attach makes p the pool of h.
func Attach(h Holder, p *Pool) { h.slot().pool = p }
