// Package database defines [Handle], which postgres.New, mysql.New, sqlite.New and the
// other database fixtures return. Import it to name that type, as in a test helper or a
// schema.Migrator's function. It links no driver and no Docker client.
//
// [New] and [Driver] are only for a package that adds another kind of database.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/zukhruf-testing/zukhruf/internal/sys/hostport"
)

// Handle is one test's database. Its methods may be called from any goroutine.
type Handle struct {
	DB  *sql.DB // closed by cleanup
	DSN string  // what this dialect's Go driver takes
	URL string  // postgresql://, mysql://, mariadb://, sqlserver://, …

	Host string
	Port int
	// Ports is set for a server with several ports: ClickHouse's "http" and "native".
	Ports map[string]int

	// User may do anything to the database Name. It can be a login that was
	// made for this test.
	User, Password, Name string

	Path string // SQLite's file

	Image, ContainerID string // empty unless this library started the server

	// Inside is the database's address for use from another container. It is empty
	// unless the server is a container that this library started.
	Inside Address

	pool *pool
}

// Address is where a container that has joined Network finds a database.
type Address struct {
	Network, Host string
	Port          int
	DSN, URL      string
}

// Addr returns the server's host:port, such as a proxy's target. It is empty for
// an embedded database.
func (h *Handle) Addr() string {
	if h.Host == "" {
		return ""
	}
	return net.JoinHostPort(h.Host, strconv.Itoa(h.Port))
}

// As returns a handle on the same database that logs in as another user, such
// as an application's role that is subject to row-level security. The user must
// exist; a wrong password shows at the first query. The new handle has a pool
// of its own, which h's cleanup closes.
func (h *Handle) As(user, password string) *Handle {
	next := *h
	next.User, next.Password = user, password
	return h.derive("As", &next, nil)
}

// Via returns the same database through a proxy that listens on addr, a
// host:port, and forwards to [Handle.Addr]. The new handle has a pool of its
// own, which h's cleanup closes. Its Ports holds only the proxied port.
func (h *Handle) Via(addr string) *Handle {
	next := *h
	var err error
	next.Host, next.Port, err = hostport.Split(addr)
	next.Ports = nil
	for name, port := range h.Ports {
		if port == h.Port {
			next.Ports = map[string]int{name: next.Port}
		}
	}
	return h.derive("Via", &next, err)
}

// Fork returns the same database with a pool of its own, which h's cleanup closes.
func (h *Handle) Fork() *Handle {
	next := *h
	return next.withPool(h.mustPool("Fork").derive(h.DSN))
}

// derive renders the DSN of next, an edited copy of h, and opens its pool. As
// and Via cannot return an error, so after one, every use of next.DB returns
// it.
func (h *Handle) derive(method string, next *Handle, err error) *Handle {
	parent := h.mustPool(method)
	if parent.driver.Render == nil {
		err = errors.New("an embedded database has no users and no address")
	}
	if err != nil {
		next.DSN, next.URL = "", ""
		return next.withPool(parent.deriveFailing(fmt.Errorf("database: %s: %w", method, err)))
	}
	next.render(parent.driver)
	return next.withPool(parent.derive(next.DSN))
}

func (h *Handle) mustPool(method string) *pool {
	if h.pool == nil {
		panic("database: " + method + " needs a Handle that a fixture returned")
	}
	return h.pool
}

func (h *Handle) withPool(p *pool) *Handle {
	h.DB, h.pool = p.db, p
	return h
}

// Cleanup removes the database without waiting for the test to end, and may be
// repeated. On a handle from [Handle.As], [Handle.Via] or [Handle.Fork], it
// only closes that handle's pool.
func (h *Handle) Cleanup(ctx context.Context) error {
	if h.pool == nil {
		return errors.New("database: Cleanup needs a Handle that a fixture returned")
	}
	err := h.pool.close()
	if h.pool.release != nil {
		err = errors.Join(err, h.pool.release(ctx))
	}
	return err
}
