package sqldb

import (
	"context"
	"fmt"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/container"

	"github.com/zukhruf-testing/zukhruf/database"

	"github.com/zukhruf-testing/zukhruf/async"
)

// probeTimeout bounds one login of a readiness check.
const probeTimeout = 10 * time.Second

// ready is a login and a query at the address that the test gets, which an
// image's temporary server does not answer. It sets s.driver to the one that
// the server accepts. first is the dialect's own check, or nil. It must pass before
// any login is tried.
//
// A refusal ends the wait. It fails the acquisition if the server has just
// booted. A shared server that was running already has been spoiled by a test,
// so the check passes, and the lease that follows retires it.
func (s *serverSpec) ready(first container.Check, shared bool) container.Check {
	booting := false
	// At first it asks more often than a service is polled, since a boot from a cached folder is that short.
	attempts := 50
	return func(ctx context.Context, service *container.Service) (err error) {
		if first != nil {
			if err := first(ctx, service); err != nil {
				booting = true
				return err
			}
			first = nil
		}
		login := s.adminLogin(service, service.Env[s.dialect.PasswordVariable])
		_ = async.Timebox(ctx, func(ctx context.Context) error {
			if s.driver, err = s.dialect.acceptedDriver(ctx, s.dialect.Driver, login); s.dialect.refused(err) {
				return nil
			}
			booting = booting || err != nil
			return err
		}, async.Options{Timeout: probeTimeout, Attempts: attempts, Interval: 5 * time.Millisecond})
		attempts = 1
		switch {
		case !s.dialect.refused(err):
			return err
		case shared && !booting:
			return nil
		}
		return async.Permanent(fmt.Errorf("the server refuses the login of %s: %w", login.User, err))
	}
}

// acceptedDriver logs in, and returns plain, or its TLS form if the server
// refuses a connection without.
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
	dsn, _ := driver.Render(login)
	db, err := driver.Open(dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	var one int
	return db.QueryRowContext(ctx, "SELECT 1").Scan(&one)
}
