package mysqlfamily

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A grant is one account's privileges on a database or on one object in it.
type grant struct {
	account, target string
	database        string // as the grant spells it, which may be with wildcards
}

// pattern escapes name for a database-level GRANT or a LIKE, in which _ and %
// are wildcards.
func pattern(name string) string {
	return strings.NewReplacer(`\`, `\\`, `_`, `\_`, `%`, `\%`).Replace(name)
}

// grantsQuery selects who has been granted something on the database. It reads
// the grant tables, because information_schema silently hides rows.
func grantsQuery(name string) string {
	return fmt.Sprintf(`SELECT user, host, '*', CAST(db AS BINARY) FROM mysql.db WHERE db IN (%[1]s, %[2]s)
UNION ALL SELECT user, host, 'TABLE', CAST(table_name AS BINARY) FROM mysql.tables_priv WHERE db = %[1]s
UNION ALL SELECT user, host, CAST(routine_type AS BINARY), CAST(routine_name AS BINARY) FROM mysql.procs_priv WHERE db = %[1]s`,
		literal(name), literal(pattern(name)))
}

// wildcardGrantsQuery adds to grantsQuery the grants whose pattern matches the database.
func wildcardGrantsQuery(name string) string {
	return grantsQuery(name) + " UNION SELECT user, host, '*', CAST(db AS BINARY) FROM mysql.db WHERE " + literal(name) + " LIKE db"
}

// listGrants returns the grants on the database name that query finds.
func listGrants(ctx context.Context, s session, query, name string) ([]grant, error) {
	rows, err := s.query(ctx, query)
	var grants []grant
	for _, row := range rows {
		g := grant{account: account(row[0], row[1]), target: row[2] + " " + ident(name, row[3]), database: name}
		if row[2] == "*" {
			g.target, g.database = ident(row[3])+".*", row[3]
		}
		grants = append(grants, g)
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

// revoke revokes grants. The server would keep them after their database is
// dropped.
func revoke(ctx context.Context, s session, grants []grant) error {
	for _, g := range grants {
		for _, privileges := range []string{"ALL PRIVILEGES", "GRANT OPTION"} {
			err := s.exec(ctx, "REVOKE "+privileges+" ON "+g.target+" FROM "+g.account)
			if err != nil && !isServerError(err, errNoSuchGrant, errNoSuchTableGrant, errNoSuchRoutineGrant) {
				return err
			}
		}
	}
	return nil
}

func revokeAll(ctx context.Context, s session, name string) error {
	grants, err := listGrants(ctx, s, grantsQuery(name), name)
	if err != nil {
		return err
	}
	return revoke(ctx, s, grants)
}

// showGrants returns the statements that would make the grants again, on the database name.
func showGrants(ctx context.Context, s session, grants []grant, name string) ([]string, error) {
	shows := make([]string, len(grants))
	for i, g := range grants {
		shows[i] = "SHOW GRANTS FOR " + g.account
	}
	results, err := s.queries(ctx, shows...)
	if err != nil {
		return nil, err
	}
	var statements []string
	for i, g := range grants {
		for _, row := range results[i] {
			if before, after, found := strings.Cut(row[0], " "+ident(g.database)+"."); found {
				statements = append(statements, before+" "+ident(name)+"."+after)
			}
		}
	}
	slices.Sort(statements)
	return slices.Compact(statements), nil
}
