package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"
)

// A session costs the server about as much as a test does, since it must fill its
// caches and plan its statements. Most processes run only a few tests, so an admin
// starts with two: lockConn for recycling and drops, and one for all the rest.

const (
	// maxSessions is how many sessions a process has on a shared server.
	maxSessions = 12
	// maxExistingSessions is low enough for many packages at once to fit the
	// default max_connections.
	maxExistingSessions = 4
	// reservedSessions is how many sessions copies and drops may not take:
	// lockConn, and one for a lease's quick statements. Nothing waits for a second
	// session while it holds one, so the pool cannot deadlock.
	reservedSessions = 2
	// growAfter is how long an admin makes do with the reserved sessions, unless it
	// has slow work for more.
	growAfter = time.Second
	// maxQueued is how many statements may run on lockConn or wait for it.
	maxQueued = 3
)

// grow lets the pool open all its sessions.
func (a *admin) grow() {
	sessions := reservedSessions + cap(a.slowSlots)
	a.db.SetMaxOpenConns(sessions)
	a.db.SetMaxIdleConns(sessions)
}

// limitSessions sets the pool's first size. stop must be called when the admin closes.
func (a *admin) limitSessions() (stop func() bool) {
	sessions := maxSessions
	if a.server.Existing {
		sessions = maxExistingSessions
	}
	a.slowSlots = make(chan struct{}, sessions-reservedSessions)
	a.lockConnQueue = make(chan struct{}, maxQueued)
	a.db.SetMaxOpenConns(reservedSessions)
	return time.AfterFunc(growAfter, func() {
		a.grow()
		// Statements that are already waiting get a session only when one is given back.
		if a.db.Stats().Idle == 0 {
			_ = a.db.PingContext(context.Background())
		}
	}).Stop
}

// execSlow is exec for a statement that copies or drops a database.
func (a *admin) execSlow(ctx context.Context, statement string, args ...any) error {
	a.grow()
	select {
	case a.slowSlots <- struct{}{}:
		defer func() { <-a.slowSlots }()
		return a.exec(ctx, statement, args...)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// execDetached is execSlow for a statement that takes milliseconds, and that does no
// harm if it goes on after ctx has ended. It can therefore run on lockConn, which a
// cancelled statement would close.
func (a *admin) execDetached(ctx context.Context, statement string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case a.lockConnQueue <- struct{}{}:
	default:
		return a.execSlow(ctx, statement, args...)
	}
	done := make(chan error, 1)
	go func() {
		_, err := a.lockConn.ExecContext(context.Background(), statement, args...) // a Conn runs one at a time
		<-a.lockConnQueue
		done <- err
	}()
	select {
	case err := <-done:
		if errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) { // it was not sent
			return a.execSlow(ctx, statement, args...)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
