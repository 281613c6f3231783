// Package handle builds a [database.Handle] for a dialect.
//
// A dialect gives a [Driver] and the plain fields, and gets DB, DSN, URL, As,
// Via, Query and Cleanup. Nothing here touches testing.TB: an acquisition
// registers h.Cleanup itself, and a handle for a template needs no test.
package handle

import (
	"context"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/handle/pools"
)

type (
	// Login is everything that a DSN says: Host, Port, User, Password and Name.
	Login = pools.Login
	// Driver is what differs between dialects: Render and Open.
	Driver = pools.Driver
)

// New completes h and returns it, without connecting.
//
// For a server, set Host, Port, User, Password and Name, and where they apply
// Ports, Image, ContainerID and Inside's Network, Host and Port. New renders
// the DSNs and URLs. For an embedded database, leave d.Render nil and set DSN
// and URL too. If h.DB is set it becomes the handle's pool; otherwise New opens one.
//
// The handle's Cleanup closes its pool and all derived ones, then calls release,
// which may be nil. Calls of release take turns, and none follows a success.
// New does not call release when it fails.
func New(d Driver, h database.Handle, release func(context.Context) error) (*database.Handle, error) {
	if d.Render != nil {
		login := Login{Host: h.Host, Port: h.Port, User: h.User, Password: h.Password, Name: h.Name}
		h.DSN, h.URL = d.Render(login)
		if h.Inside.Host != "" {
			login.Host, login.Port = h.Inside.Host, h.Inside.Port
			h.Inside.DSN, h.Inside.URL = d.Render(login)
		}
	}
	if h.DB == nil {
		var err error
		if h.DB, err = d.Open(h.DSN); err != nil {
			return nil, err
		}
	}
	pool := &pools.Pool{DB: h.DB, Family: &pools.Family{Driver: d}}
	if release != nil {
		pool.Release = fixture.Once(release)
	}
	pools.Attach(&h, pool)
	return &h, nil
}

// Fork returns a copy of h with a pool of its own. Its Cleanup closes that pool
// and leaves the database.
func Fork(h *database.Handle) *database.Handle {
	fork := *h
	pool := pools.Of(h).Derive(h.DSN)
	fork.DB = pool.DB
	pools.Attach(&fork, pool)
	return &fork
}

// Close closes h's pool and all derived ones, and does not call release. It is
// the cleanup of a kept fixture.
func Close(h *database.Handle) error { return pools.Of(h).Close() }

// Impersonated reports whether As was ever called on h or on a handle derived
// from it, so that sessions of other users may be on the database.
func Impersonated(h *database.Handle) bool { return pools.Of(h).Impersonated.Load() }
