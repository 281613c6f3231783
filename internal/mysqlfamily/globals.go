package mysqlfamily

import (
	"context"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

// Globals spells each account and each database of a schema's own as the end of
// the DROP statement that removes it.
func (a *admin) Globals(ctx context.Context) (globals []string, err error) {
	err = withSession(ctx, a.pool, func(s session) error {
		results, err := s.queries(ctx, "SELECT user, host FROM "+a.accounts, "SHOW DATABASES")
		for _, row := range results[0] {
			switch user, host := row[0], row[1]; {
			case strings.HasPrefix(user, lease.NamePrefix), host == "" && user == "PUBLIC":
			case host == "":
				globals = append(globals, "ROLE IF EXISTS "+account(user, host))
			default:
				globals = append(globals, "USER IF EXISTS "+account(user, host))
			}
		}
		for _, row := range results[1] {
			if !strings.HasPrefix(row[0], lease.NamePrefix) {
				globals = append(globals, "DATABASE IF EXISTS "+ident(row[0]))
			}
		}
		return err
	})
	return globals, err
}

func (a *admin) DropGlobals(ctx context.Context, globals []string) error {
	var drops []string
	for _, global := range globals {
		drops = append(drops, "DROP "+global)
	}
	return withSession(ctx, a.pool, func(s session) error { return s.exec(ctx, drops...) })
}

// hasOtherAccounts reports whether the server has an account that a test can
// reach and that we did not make.
func (a *admin) hasOtherAccounts(ctx context.Context, s session) (bool, error) {
	rows, err := s.query(ctx, "SELECT user FROM "+a.accounts+" WHERE host NOT IN ('localhost', '127.0.0.1', '::1', '')")
	return slices.ContainsFunc(rows, func(row []string) bool {
		return row[0] != a.server.Login.User && !strings.HasPrefix(row[0], lease.NamePrefix)
	}), err
}
