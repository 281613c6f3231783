package sqldb

import (
	"context"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// probeTimeout bounds one login of a readiness check.
const probeTimeout = 10 * time.Second

// ready returns a server's readiness check: a login and a query at the address
// that the test gets. The temporary server that an image runs while it
// initialises does not answer there. The check sets s.driver to the driver that
// the server accepts. If first, the dialect's own check, is not nil, it must
// pass before any login is tried.
//
// A refused login ends the wait. If the server has just booted, the acquisition
// fails. If it is a shared server that was already running, a test has changed
// its login. The check then passes, and the lease that follows retires the
// server.
func (s *serverSpec) ready(first container.Check, shared bool) container.Check {
	booting := false
	return func(ctx context.Context, service *container.Service) (err error) {
		if first != nil {
			if err := first(ctx, service); err != nil {
				booting = true
				return err
			}
			first = nil
		}
		login := s.adminLogin(service, service.Env[s.dialect.PasswordVariable])
		// Retry here, since the caller's longer pauses would be a large part of a boot.
		_ = async.Timebox(ctx, func(ctx context.Context) error {
			if s.driver, err = s.dialect.acceptedDriver(ctx, s.dialect.Driver, login); s.dialect.refused(err) {
				return nil
			}
			booting = booting || err != nil
			return err
		}, async.Options{Timeout: probeTimeout, Attempts: 50, Interval: 8 * time.Millisecond})
		switch {
		case !s.dialect.refused(err):
			return err
		case shared && !booting:
			return nil
		}
		return async.Permanent(fmt.Errorf("the server refuses the login of %s: %w", login.User, err))
	}
}

// readyOnce wraps a shared server's readiness check, so that only the first process to use
// the server runs it. That process leaves a hint, and later ones skip the check if useHint
// is true. Their admin session logs in next, and if that fails they look for the server
// again with useHint false.
func (s *serverSpec) readyOnce(check container.Check, useHint bool) container.Check {
	return func(ctx context.Context, service *container.Service) error {
		hint := state.Hint("the plain driver's login on " + service.BootID())
		if _, passed := hint.Read(); useHint && !passed.IsZero() {
			s.driver = s.dialect.Driver
			return nil
		}
		err := check(ctx, service)
		if usesTLS := s.driver.TLS != s.dialect.Driver.TLS; err == nil && !usesTLS {
			hint.Write(nil)
		}
		return err
	}
}

// acceptedDriver logs in, and returns the driver that worked: plain, or
// plain.TLS if the server refuses plain. If neither works, it returns plain and
// the error.
func (d *Dialect) acceptedDriver(ctx context.Context, plain Driver, login database.Login) (Driver, error) {
	err := Probe(ctx, plain, login)
	if plain.TLS == nil || !d.refused(err) {
		return plain, err
	}
	switch tlsErr := Probe(ctx, *plain.TLS, login); {
	case tlsErr == nil:
		return *plain.TLS, nil
	case tlsErr.Error() != err.Error():
		err = fmt.Errorf("%w; with TLS: %w", err, tlsErr)
	}
	return plain, err
}

func (d *Dialect) refused(err error) bool { return err != nil && d.Refused != nil && d.Refused(err) }

// Probe logs in and runs a query.
func Probe(ctx context.Context, driver Driver, login database.Login) error {
	db, err := driver.OpenAs(login)
	if err != nil {
		return err
	}
	defer db.Close()
	var one int
	return db.QueryRowContext(ctx, "SELECT 1").Scan(&one)
}
