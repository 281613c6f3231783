package sqldb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
)

// session adapts a dialect's [Admin] to [lease.Admin].
type session struct {
	Admin
	server   *sqlServer
	optional Optional
}

func (s *sqlServer) connect(ctx context.Context, id string) (lease.Admin, error) {
	admin, err := s.dialect.Connect(ctx, Server{
		Login: loginOf(&s.admin), Driver: s.driver, Existing: s.existing(), GivenPassword: s.givenPassword, Owner: id, Run: s.runID,
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to the server at %s port %d: %w", s.admin.Host, s.admin.Port, err)
	}
	return &session{Admin: admin, server: s, optional: admin.Optional()}, nil
}

func (s *session) Features() lease.Features {
	return lease.Features{Templates: s.optional.Clone != nil, Reset: s.optional.Reset != nil, Recycle: s.optional.Recycle}
}

func (s *session) Seal(ctx context.Context, template string) (int64, error) {
	return s.optional.Seal(ctx, template)
}

func (s *session) Clone(ctx context.Context, template, name string) error {
	return s.optional.Clone(ctx, template, name)
}

// Open makes the login and the handle of a fresh database. For a spare it also
// opens the test's first connection, except on an existing server, where
// connections are scarce.
func (s *session) Open(ctx context.Context, name, template string) (_ lease.Client, err error) {
	c := &client{session: s, lease: Lease{Name: name, Template: template, User: s.server.admin.User, Password: s.server.admin.Password}}
	if s.optional.CreateLogin != nil {
		if c.lease.User, c.lease.Password, err = s.optional.CreateLogin(ctx, c.lease); err != nil {
			return nil, fmt.Errorf("making a login for database %s: %w", name, err)
		}
	}
	if err := c.openHandle(); err != nil {
		return nil, err
	}
	if isSpare := template != ""; isSpare && !s.server.existing() {
		if err := c.preconnect(ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// client is a [lease.Client] with a handle.
type client struct {
	session *session
	lease   Lease
	handle  *database.Handle
	hold    *server.Hold // set when a test gets the handle
	// otherUser says that As has been called, so another user may have sessions on
	// the database.
	otherUser atomic.Bool
}

func (c *client) openHandle() (err error) {
	s := c.session.server
	fields := s.admin
	fields.Name, fields.User, fields.Password, fields.Ports = c.lease.Name, c.lease.User, c.lease.Password, maps.Clone(fields.Ports)
	driver := database.Driver{Open: s.driver.Open, Render: func(l database.Login) (string, string) {
		if l.User != c.lease.User {
			c.otherUser.Store(true)
		}
		return s.driver.Render(l)
	}}
	c.handle, err = database.New(driver, fields, func(ctx context.Context) error {
		if c.hold == nil {
			return nil
		}
		return c.hold.Release(ctx)
	})
	return err
}

// preconnect opens a spare's first connection. After an error, the pool is closed.
func (c *client) preconnect(ctx context.Context) (err error) {
	usable := true
	if preconnect := c.session.optional.Preconnect; preconnect != nil {
		usable, err = preconnect(ctx, c.lease, c.handle.DB)
	} else {
		err = c.connect(ctx)
	}
	if err == nil && usable {
		return nil
	}
	c.Close()
	if err != nil {
		return err
	}
	return c.openHandle() // a new pool, without the unusable connection
}

func (c *client) connect(ctx context.Context) error {
	conn, err := c.handle.DB.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connecting to database %s: %w", c.lease.Name, err)
	}
	return conn.Close() // this returns it to the pool
}

func (c *client) Begin(ctx context.Context) error {
	if begin := c.session.optional.Begin; begin != nil {
		if err := begin(ctx, c.lease); err != nil {
			return err
		}
	}
	if c.handle.DB.Stats().OpenConnections > 0 {
		return nil
	}
	return c.connect(ctx)
}

func (c *client) Fence(ctx context.Context) (reusable bool, err error) {
	if c.session.optional.Fence == nil {
		return false, errors.ErrUnsupported
	}
	return !c.otherUser.Load() || c.session.optional.Recycle != nil, c.session.optional.Fence(ctx, c.lease)
}

func (c *client) Reset(ctx context.Context, name string) error {
	fresh := c.lease
	if fresh.Name = name; name != c.lease.Name {
		if err := c.session.optional.Move(ctx, c.lease, name); err != nil {
			return err
		}
	}
	return c.session.optional.Reset(ctx, fresh)
}

func (c *client) Close() {
	_ = c.handle.DB.Close() // no test has used the connection
}
