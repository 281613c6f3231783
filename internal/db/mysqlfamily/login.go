package mysqlfamily

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// A login's name is ledger.NamePrefix, then digits of its database's hash, then
// random ones: 32 characters, which is MySQL's limit.
const loginHashDigits, loginRandomDigits = 14, 9

// loginPrefix starts the name of each login that was made for the database.
func loginPrefix(name string) string {
	return ledger.NamePrefix + fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:loginHashDigits]
}

// chooseLoginHost sets a.loginHost. Logins are made for any host, unless the
// server has an anonymous account for our own host, as mariadb-install-db
// leaves. That account would take precedence, so logins are then made for that
// host.
func (a *admin) chooseLoginHost(ctx context.Context, s session) error {
	results, err := s.queries(ctx, "SELECT SUBSTRING_INDEX(USER(), '@', -1)", "SELECT host FROM "+a.accounts+" WHERE user = ''")
	if err != nil {
		return err
	}
	for _, anonymous := range results[1] {
		if strings.EqualFold(anonymous[0], results[0][0][0]) {
			a.loginHost = anonymous[0]
		}
	}
	return nil
}

// mayHave reports whether has is true of the lease's blueprint. A database that
// was migrated for its test has no blueprint, so for it the answer is always
// true.
func (a *admin) mayHave(ctx context.Context, l sqldb.Lease, has func(*blueprint) bool) (bool, error) {
	if l.Template == "" {
		return true, nil
	}
	b, err := a.blueprint(ctx, l.Template)
	return err == nil && has(b), err
}

func (a *admin) CreateLogin(ctx context.Context, l sqldb.Lease) (user, password string, err error) {
	programs, err := a.mayHave(ctx, l, func(b *blueprint) bool { return len(b.Programs)+len(b.events()) > 0 })
	if err != nil {
		return "", "", err
	}
	user = loginPrefix(l.Name) + strings.ToLower(rand.Text()[:loginRandomDigits])
	err = withSession(ctx, a.pool, func(s session) error {
		// A spare that another session left may still have a login that no test used.
		if _, none := a.withoutLogin.LoadAndDelete(l.Name); !none {
			if err := a.dropLogins(ctx, s, l.Name); err != nil {
				return err
			}
		}
		if err := a.createAccount(ctx, s, user, l.Name); err != nil {
			return err
		}
		var privileges []string
		if a.triggersNeedSuper {
			privileges = append(privileges, "SUPER")
		}
		if programs {
			privileges = append(privileges, a.definerPrivileges...)
		}
		// Most tests need none of these, so one that cannot be granted is left out.
		for _, privilege := range privileges {
			if err := s.exec(ctx, "GRANT "+privilege+" ON *.* TO "+account(user, a.loginHost)); err != nil && !isServerError(err) {
				return err
			}
		}
		if programs && a.flavor == &mariadbFlavor {
			// Before 11.3, only a reader of mysql.proc is shown the body of another user's routine.
			grant := literal("GRANT SELECT ON mysql.proc TO " + account(user, a.loginHost))
			if err := s.exec(ctx, "EXECUTE IMMEDIATE IF(TRUE /*M!110300 AND FALSE */, "+grant+", 'DO 0')"); !isServerError(err) {
				return err
			}
		}
		return nil
	})
	return user, a.password, err
}

func (a *admin) createAccount(ctx context.Context, s session, user, name string) error {
	login, identified := account(user, a.loginHost), "BY "+literal(a.password)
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
	rows, err := s.query(ctx, "SELECT HEX(authentication_string) FROM mysql.user WHERE plugin = 'caching_sha2_password' AND user = "+literal(user))
	if len(rows) == 1 && a.flavor == &mysqlFlavor {
		identified = "WITH caching_sha2_password AS 0x" + rows[0][0]
	}
	a.hashed.Store(&identified)
	return err
}

// dropLogins drops the database's logins. That does not end their sessions.
func (a *admin) dropLogins(ctx context.Context, s session, name string) error {
	rows, err := s.query(ctx, "SELECT user, host FROM "+a.accounts+" WHERE user LIKE "+literal(pattern(loginPrefix(name))+"%"))
	if err != nil {
		return err
	}
	var drops []string
	for _, row := range rows {
		drops = append(drops, "DROP USER IF EXISTS "+account(row[0], row[1]))
	}
	return s.exec(ctx, drops...)
}

// Fence drops the test's login. It also waits for the test's sessions to end,
// because their named locks belong to the whole server, and the next test may
// want them.
func (a *admin) Fence(ctx context.Context, l sqldb.Lease) error {
	grants, err := a.mayHave(ctx, l, func(b *blueprint) bool { return len(b.Grants) > 0 })
	if err != nil {
		return err
	}
	return withSession(ctx, a.pool, func(s session) error {
		if grants {
			if err := revokeAll(ctx, s, l.Name); err != nil {
				return err
			}
		}
		drop := "DROP USER IF EXISTS " + account(l.User, a.loginHost)
		results, err := eviction{
			name: l.Name, first: []string{drop}, then: []string{"XA RECOVER"},
			onOtherUser: func() { a.hadOtherUser.Store(l.Name, true) },
		}.run(ctx, s)
		if err != nil || len(results[0]) == 0 {
			return err
		}
		return a.rollBackOrphans(ctx, s, l.Name)
	})
}
