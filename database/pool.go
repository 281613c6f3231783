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
	// release ends the database. It is nil in a derived pool.
	release func(context.Context) error

	mu      sync.Mutex
	closed  bool
	derived []*pool
}

// derive opens another pool on dsn. Any failure is left for its first use.
func (p *pool) derive(dsn string) *pool {
	if broken, ok := p.db.Driver().(refusal); ok {
		return p.refuse(broken.err)
	}
	db, err := p.driver.Open(dsn)
	if err != nil {
		return p.refuse(err)
	}
	return p.adopt(db)
}

// refuse derives a pool whose every use fails with err.
func (p *pool) refuse(err error) *pool { return p.adopt(sql.OpenDB(refusal{err})) }

func (p *pool) adopt(db *sql.DB) *pool {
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
	errs := []error{p.db.Close()}
	for _, child := range p.derived {
		errs = append(errs, child.close())
	}
	p.closed, p.derived = true, nil
	return errors.Join(errs...)
}

// refusal is a driver whose every connection fails.
type refusal struct{ err error }

func (r refusal) Connect(context.Context) (driver.Conn, error) { return nil, r.err }
func (r refusal) Open(string) (driver.Conn, error)             { return nil, r.err }
func (r refusal) Driver() driver.Driver                        { return r }
