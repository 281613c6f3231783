package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// Lines of the server's log. They appear in English even if MSSQL_LCID chooses
// another language.
const (
	firstBoot         = "Did not find an existing master data file"
	collationChanging = "Attempting to change default collation"
	collationChanged  = "The default collation was successfully changed"
	recovered         = "Recovery is complete"
)

const (
	// loginTimeout bounds one login.
	loginTimeout = 10 * time.Second
	// passwordGrace is how long after logging its recovery a server may still
	// refuse the right password.
	passwordGrace = 3 * time.Second
)

// refused reports whether err is a failed login. Once the server has booted,
// such a failure is permanent.
func refused(err error) bool {
	return hasNumber(err, loginFailed, loginDisabled, accountLocked, passwordExpired, passwordMustChange) || failedHandshake(err)
}

// failedHandshake reads the error's text, since the driver does not wrap its cause.
func failedHandshake(err error) bool {
	return err != nil && strings.Contains(err.Error(), "TLS Handshake failed")
}

// booted returns a check that passes once the server has finished its first
// boot. The server listens, and accepts logins, well before that.
func booted(c sqldb.Config) container.Check {
	// A language brings its own default collation.
	changesCollation := c.Variable("MSSQL_COLLATION") != "" || c.Variable("MSSQL_LCID") != ""
	return func(ctx context.Context, s *container.Service) error {
		if changesCollation {
			if err := collationSettled(ctx, s); err != nil {
				return err
			}
		}
		if err := passwordSettled(ctx, s, c); err != nil {
			return err
		}
		return setupEnded(ctx, s)
	}
}

// collationSettled passes once the server has changed its collation. It reads
// the log and does not log in: the server reports the new collation before it
// has rebuilt its indexes, and shuts down if a session blocks the rebuild.
func collationSettled(ctx context.Context, s *container.Service) error {
	log, err := s.Logs(ctx)
	if err != nil || strings.Contains(log, collationChanged) || strings.Contains(log, recovered) && !strings.Contains(log, collationChanging) {
		return err
	}
	return errors.New("the server has not finished setting its collation")
}

// passwordSettled passes when a login works, or when its refusal is final. A
// booting server refuses the right password with the same error as a wrong one.
func passwordSettled(ctx context.Context, s *container.Service, c sqldb.Config) error {
	refusal := logIn(ctx, s)
	if !refused(refusal) {
		return refusal
	}
	log, err := s.Logs(ctx)
	if err != nil || !strings.Contains(log, recovered) {
		return errors.Join(refusal, err)
	}
	refusal = async.Timebox(ctx, func(ctx context.Context) error { return logIn(ctx, s) },
		async.Options{Timeout: passwordGrace, Interval: 100 * time.Millisecond})
	if refusal != nil && c.Password == "" && !strings.Contains(log, firstBoot) {
		return async.Permanent(fmt.Errorf("the image %s has a server baked into it, which keeps its own password for sa: give that as Options.Password", c.Image))
	}
	return nil // the login that follows this check reports any other refusal
}

func logIn(ctx context.Context, s *container.Service) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	login := database.Login{Host: s.Host, Port: s.Port, User: "sa", Password: s.Env[passwordVariable], Name: master}
	err := sqldb.Probe(ctx, containerDriver, login)
	if failedHandshake(err) {
		return sqldb.Probe(ctx, *containerDriver.TLS, login)
	}
	return err
}

// setupEnded passes once the image's setup script has exited. Newer images use
// it to create MSSQL_DB and to run /mssql-server-setup-scripts.d. It runs
// alongside the server and prints no reliable last line, so the check looks for
// its process.
func setupEnded(ctx context.Context, s *container.Service) error {
	// The brackets keep the pattern from matching this command itself.
	wait, err := s.Exec(ctx, engine.Command{Args: []string{"sh", "-c", `grep -qs 'run_custom_setu[p]' /proc/[0-9]*/cmdline`}})
	if err != nil {
		return err
	}
	if code, err := wait(); err != nil || code == 0 {
		return errors.Join(errors.New("the image's setup scripts have not ended"), err)
	}
	return nil
}
