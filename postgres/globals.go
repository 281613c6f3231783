package postgres

import (
	"context"
	"errors"
)

// selectGlobals spells each global as the statement that removes it. Databases
// and tablespaces are left out: one may be a test's, and hold its data.
const selectGlobals = `
SELECT format('REVOKE %s FROM %s', roleid::regrole, member::regrole) FROM pg_auth_members
UNION ALL
SELECT format('ALTER ROLE %s RESET %s', coalesce(nullif(setrole, 0)::regrole::text, 'ALL'),
	(SELECT string_agg(quote_ident(part), '.') FROM unnest(string_to_array(split_part(setting, '=', 1), '.')) part))
FROM pg_db_role_setting, unnest(setconfig) setting WHERE setdatabase = 0
UNION ALL
SELECT format('ALTER SYSTEM RESET %s', (SELECT string_agg(quote_ident(part), '.') FROM unnest(string_to_array(name, '.')) part))
FROM pg_file_settings WHERE sourcefile LIKE '%/postgresql.auto.conf'
UNION ALL
SELECT format('DROP ROLE IF EXISTS %I', rolname) FROM pg_roles`

func (a *admin) Globals(ctx context.Context) ([]string, error) {
	return a.column(ctx, selectGlobals)
}

func (a *admin) DropGlobals(ctx context.Context, globals []string) (err error) {
	for _, statement := range globals {
		err = errors.Join(err, a.exec(ctx, statement))
	}
	return errors.Join(err, a.exec(ctx, "SELECT pg_reload_conf()"))
}
