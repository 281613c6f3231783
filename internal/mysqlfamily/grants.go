package mysqlfamily

import (
	"context"
	"slices"
	"strings"
)

// A grant is one account's privileges on a database or on one object in it.
type grant struct{ account, target string }

// pattern is name as a database-level GRANT must spell it, where _ and % are wildcards.
func pattern(name string) string {
	return strings.NewReplacer(`\`, `\\`, `_`, `\_`, `%`, `\%`).Replace(name)
}

// grantQueries find who has been granted something on the database. They read
// the grant tables, because information_schema hides rows and does not say so.
func grantQueries(name string) []string {
	return []string{
		"SELECT user, host, db FROM mysql.db WHERE db IN (" + literal(name) + ", " + literal(pattern(name)) + ")",
		"SELECT user, host, '', table_name FROM mysql.tables_priv WHERE db = " + literal(name),
		"SELECT user, host, routine_type, routine_name FROM mysql.procs_priv WHERE db = " + literal(name),
	}
}

func listGrants(ctx context.Context, s session, name string) ([]grant, error) {
	results, err := s.queries(ctx, grantQueries(name)...)
	return readGrants(name, results), err
}

// readGrants reads the results of grantQueries.
func readGrants(name string, results [][][]string) []grant {
	var grants []grant
	for _, row := range results[0] {
		grants = append(grants, grant{account(row[0], row[1]), ident(row[2]) + ".*"})
	}
	for _, row := range slices.Concat(results[1], results[2]) {
		grants = append(grants, grant{account(row[0], row[1]), row[2] + " " + ident(name, row[3])})
	}
	return grants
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
