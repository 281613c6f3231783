package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
)

// pool is one handle's connection pool. Closing it closes those derived from it.
type pool struct {
	db     *sql.DB
	driver Driver
	// release removes the database. It is nil in a derived pool.
	release func(context.Context) error

	mu      sync.Mutex
	closed  bool
	derived []*pool
}

// derive opens another pool on dsn. If that fails, every use of the pool
// returns the error.
func (p *pool) derive(dsn string) *pool {
	if broken, ok := p.db.Driver().(failingDriver); ok {
		return p.deriveFailing(broken.err)
	}
	db, err := p.driver.Open(dsn)
	if err != nil {
		return p.deriveFailing(err)
	}
	return p.addChild(db)
}

// deriveFailing derives a pool whose every use fails with err.
func (p *pool) deriveFailing(err error) *pool { return p.addChild(sql.OpenDB(failingDriver{err})) }

// addChild wraps db in a pool that is closed when p is.
func (p *pool) addChild(db *sql.DB) *pool {
	child := &pool{db: db, driver: p.driver}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = child.close() // it has no connection that could fail to close
	} else {
		p.derived = append(p.derived, child)
	}
	return child
}

// close closes the pool and those derived from it. It may be repeated.
func (p *pool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	// With a server, an error only means that it has gone, and did not hear the driver's
	// goodbye. The connections are closed all the same.
	if err := p.db.Close(); p.driver.Render == nil {
		errs = append(errs, err)
	}
	for _, child := range p.derived {
		errs = append(errs, child.close())
	}
	p.closed, p.derived = true, nil
	return errors.Join(errs...)
}

// failingDriver is a driver whose every connection fails with err.
type failingDriver struct{ err error }

func (r failingDriver) Connect(context.Context) (driver.Conn, error) { return nil, r.err }
func (r failingDriver) Open(string) (driver.Conn, error)             { return nil, r.err }
func (r failingDriver) Driver() driver.Driver                        { return r }
