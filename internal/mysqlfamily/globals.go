package mysqlfamily

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

// Globals spells each account and each database of a schema's own as the end of
// the DROP statement that removes it, and each setting as the statement that sets it.
func (a *admin) Globals(ctx context.Context) (globals []string, err error) {
	err = withSession(ctx, a.pool, func(s session) error {
		results, err := s.queries(ctx, "SELECT user, host FROM "+a.accounts, "SHOW DATABASES",
			"SHOW GLOBAL VARIABLES WHERE variable_name NOT LIKE 'gtid%'") // those move by themselves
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
		for _, row := range results[2] {
			value := row[1]
			if !number.MatchString(value) {
				value = literal(value)
			}
			globals = append(globals, setGlobal+row[0]+" = "+value)
		}
		return err
	})
	return globals, err
}

const setGlobal = "SET GLOBAL "

// number matches the values that the server takes only without quotes.
var number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

func (a *admin) Restore(ctx context.Context, earlier []string) error {
	now, err := a.Globals(ctx)
	if err != nil {
		return err
	}
	for _, global := range earlier {
		if strings.HasPrefix(global, setGlobal) && !slices.Contains(now, global) {
			_, setErr := a.pool.ExecContext(ctx, global)
			err = errors.Join(err, setErr)
		}
	}
	return err
}

func (a *admin) DropGlobals(ctx context.Context, globals []string) error {
	var drops []string
	for _, global := range globals {
		if !strings.HasPrefix(global, setGlobal) {
			drops = append(drops, "DROP "+global)
		}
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
