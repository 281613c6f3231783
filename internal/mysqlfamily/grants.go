package mysqlfamily

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A grant is one account's privileges on a database or on one object in it.
type grant struct{ account, target string }

// pattern is name as a database-level GRANT must spell it, where _ and % are wildcards.
func pattern(name string) string {
	return strings.NewReplacer(`\`, `\\`, `_`, `\_`, `%`, `\%`).Replace(name)
}

// grantsQuery finds who has been granted something on the database. It reads the
// grant tables, because information_schema hides rows and does not say so.
func grantsQuery(name string) string {
	return fmt.Sprintf(`SELECT user, host, '*', CAST(db AS BINARY) FROM mysql.db WHERE db IN (%[1]s, %[2]s)
UNION ALL SELECT user, host, 'TABLE', CAST(table_name AS BINARY) FROM mysql.tables_priv WHERE db = %[1]s
UNION ALL SELECT user, host, CAST(routine_type AS BINARY), CAST(routine_name AS BINARY) FROM mysql.procs_priv WHERE db = %[1]s`,
		literal(name), literal(pattern(name)))
}

func listGrants(ctx context.Context, s session, name string) ([]grant, error) {
	rows, err := s.query(ctx, grantsQuery(name))
	var grants []grant
	for _, row := range rows {
		target := row[2] + " " + ident(name, row[3])
		if row[2] == "*" {
			target = ident(row[3]) + ".*"
		}
		grants = append(grants, grant{account(row[0], row[1]), target})
	}
	return grants, err
}

// account names a user, or one of MariaDB's roles, which have no host.
func account(user, host string) string {
	switch {
	case host != "":
		return ident(user) + "@" + ident(host)
	case user == "PUBLIC":
		return user
	default:
		return ident(user)
	}
}

// revoke undoes grants, which outlive their database.
func revoke(ctx context.Context, s session, grants []grant) error {
	for _, g := range grants {
		for _, privileges := range []string{"ALL PRIVILEGES", "GRANT OPTION"} {
			err := s.exec(ctx, "REVOKE "+privileges+" ON "+g.target+" FROM "+g.account)
			if err != nil && !refused(err, errNoSuchGrant, errNoSuchTableGrant, errNoSuchRoutineGrant) {
				return err
			}
		}
	}
	return nil
}

func revokeAll(ctx context.Context, s session, name string) error {
	grants, err := listGrants(ctx, s, name)
	if err != nil {
		return err
	}
	return revoke(ctx, s, grants)
}

// takeGrants revokes all grants on the database, and returns the statements
// that would make them again.
func takeGrants(ctx context.Context, s session, name string) ([]string, error) {
	grants, err := listGrants(ctx, s, name)
	if err != nil {
		return nil, err
	}
	var shows []string
	for _, g := range grants {
		shows = append(shows, "SHOW GRANTS FOR "+g.account)
	}
	slices.Sort(shows)
	results, err := s.queries(ctx, slices.Compact(shows)...)
	if err != nil {
		return nil, err
	}
	var statements []string
	for _, row := range slices.Concat(results...) {
		if strings.Contains(row[0], " "+ident(name)+".") || strings.Contains(row[0], " "+ident(pattern(name))+".") {
			statements = append(statements, row[0])
		}
	}
	slices.Sort(statements)
	return slices.Compact(statements), revoke(ctx, s, grants)
}
