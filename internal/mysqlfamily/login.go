package mysqlfamily

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

// A login's name is lease.NamePrefix, then digits of its database's hash, then
// random ones: 32 characters, which is MySQL's limit.
const loginHashDigits, loginRandomDigits = 14, 9

// loginPrefix starts the name of each login that was made for the database.
func loginPrefix(name string) string {
	return lease.NamePrefix + fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:loginHashDigits]
}

func (a *admin) Admit(ctx context.Context, l lease.Lease) (user, password string, err error) {
	b, err := a.blueprint(ctx, l.Template)
	if err != nil {
		return "", "", err
	}
	user = loginPrefix(l.Name) + strings.ToLower(rand.Text()[:loginRandomDigits])
	err = withSession(ctx, a.pool, func(s session) error {
		if err := a.dropLogins(ctx, s, l.Name); err != nil {
			return err
		}
		if err := a.createLogin(ctx, s, user, l.Name); err != nil {
			return fmt.Errorf("making a login for the test: %w", err)
		}
		var privileges []string
		if a.triggersNeedSuper {
			privileges = append(privileges, "SUPER")
		}
		if len(b.Programs)+len(b.events()) > 0 {
			privileges = append(privileges, a.definerPrivileges...)
		}
		// Most tests need none of these, so one that cannot be granted is left out.
		for _, privilege := range privileges {
			if err := s.exec(ctx, "GRANT "+privilege+" ON *.* TO "+account(user, "%")); err != nil && !refused(err) {
				return err
			}
		}
		return nil
	})
	return user, a.password, err
}

func (a *admin) createLogin(ctx context.Context, s session, user, name string) error {
	login, identified := account(user, "%"), "BY "+literal(a.password)
	hashed := a.hashed.Load()
	if hashed != nil {
		identified = *hashed
	}
	target := pattern(name)
	if a.literalGrants {
		target = name
	}
	err := s.exec(ctx, "CREATE USER "+login+" IDENTIFIED "+identified, "GRANT ALL ON "+ident(target)+".* TO "+login+" WITH GRANT OPTION")
	if err != nil || hashed != nil {
		return err
	}
	// MySQL's default hash is slow by design, so later logins get a copy of this one.
	rows, err := s.query(ctx, "SELECT HEX(authentication_string) FROM mysql.user WHERE plugin = 'caching_sha2_password' AND host = '%' AND user = "+literal(user))
	if len(rows) == 1 && a.flavor == &mysqlFlavor {
		identified = "WITH caching_sha2_password AS 0x" + rows[0][0]
	}
	a.hashed.Store(&identified)
	return err
}

// dropLogins drops the database's logins. Their sessions live on.
func (a *admin) dropLogins(ctx context.Context, s session, name string) error {
	rows, err := s.query(ctx, "SELECT user FROM "+a.accounts+" WHERE host = '%' AND user LIKE "+literal(pattern(loginPrefix(name))+"%"))
	if err != nil {
		return err
	}
	var drops []string
	for _, row := range rows {
		drops = append(drops, "DROP USER IF EXISTS "+account(row[0], "%"))
	}
	return s.exec(ctx, drops...)
}

// Fence also waits for the test's sessions to end, because their named locks
// belong to the whole server, and the next test may want them.
func (a *admin) Fence(ctx context.Context, l lease.Lease) error {
	b, err := a.blueprint(ctx, l.Template)
	if err != nil {
		return err
	}
	return withSession(ctx, a.pool, func(s session) error {
		if err := s.exec(ctx, "DROP USER IF EXISTS "+account(l.User, "%")); err != nil {
			return err
		}
		if len(b.Grants) > 0 {
			if err := revokeAll(ctx, s, l.Name); err != nil {
				return err
			}
		}
		if err := evict(ctx, s, l.Name, false); err != nil {
			return err
		}
		return a.rollBackOrphans(ctx, s, l.Name)
	})
}

// handshakePatience is how long a reset waits to learn who is logging in.
const handshakePatience = time.Second

// evict ends each session that is in the database or has one of its logins, and
// waits until they are gone. One that is caught in its handshake survives a
// kill, so it kills for as long as it sees one.
//
// If the database is to be reused, evict proves that no session can come back.
// It waits for handshakes, which may have read a login before it was dropped,
// and it fails on a session of another user, which could log in again.
func evict(ctx context.Context, s session, name string, reuse bool) error {
	prefix, start := loginPrefix(name), time.Now()
	var handshakes map[string]bool // those of the first look; later ones began after the drop
	for pause := time.Duration(0); ; pause = min(2*pause+50*time.Microsecond, 20*time.Millisecond) {
		time.Sleep(pause)
		sessions, err := s.query(ctx, "SHOW PROCESSLIST")
		if err != nil {
			return err
		}
		pending, killed := map[string]bool{}, false
		for _, row := range sessions {
			switch id, user, database := row[0], row[1], row[3]; {
			case user == "unauthenticated user":
				if reuse && (handshakes == nil || handshakes[id]) {
					pending[id] = true
				}
			case strings.HasPrefix(user, prefix), database == name && !reuse:
				if err := s.exec(ctx, "KILL "+id); err != nil && !refused(err, errNoSuchThread) {
					return fmt.Errorf("ending a session of %s: %w", user, err)
				}
				killed = true
			case database == name:
				return fmt.Errorf("the user %s has a session in it", user)
			}
		}
		if handshakes = pending; len(pending) == 0 && !killed {
			return nil
		}
		if len(pending) > 0 && time.Since(start) > handshakePatience {
			return errors.New("a session that may be the test's has not finished logging in")
		}
	}
}
