package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
)

func (a *admin) Seal(ctx context.Context, template string) (bytes int64, err error) {
	if !a.server.Existing {
		if err := a.compact(ctx, template); err != nil {
			return 0, err
		}
	}
	if err := a.shut(ctx, template); err != nil {
		return 0, err
	}
	if err := a.vacate(ctx, template); err != nil {
		return 0, err
	}
	err = a.db.QueryRowContext(ctx, "SELECT pg_database_size($1::name)", template).Scan(&bytes)
	return bytes, err
}

// compact makes a template quick to copy and its clones quick to use. It leaves
// the schema's own tables alone, whose statistics decide query plans.
func (a *admin) compact(ctx context.Context, template string) error {
	// A transaction that the schema's code left open may have read a catalog, and
	// would hold up the rewrite for good. Seal reports a session that will not go.
	_ = a.vacate(ctx, template)
	conn, err := dial(ctx, a.server, template)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var catalogs string
	if _, err := conn.Exec(ctx, writable); err != nil {
		return err
	}
	if err := conn.QueryRow(ctx, catalogsToCompact).Scan(&catalogs); err != nil {
		return err
	}
	// A rewrite freezes rows, so that reading them dirties no page, and leaves no
	// free-space or visibility map to copy.
	if _, err := conn.Exec(ctx, "VACUUM FULL "+catalogs); err != nil {
		return err
	}
	// The next session writes the file from which later ones load their caches.
	warm, err := dial(ctx, a.server, template)
	if err != nil {
		return err
	}
	return warm.Close(ctx)
}

const catalogsToCompact = `SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
WHERE relkind = 'r' AND oid < 16384 AND NOT relisshared AND pg_relation_size(oid) > 0`

// attributes holds, by template, the statements that give a clone what CREATE
// DATABASE does not copy.
var attributes sync.Map

// selectAttributes reads them. They name the template, which Clone replaces.
// A list setting is written element by element, as pg_dump does.
const selectAttributes = `
WITH d AS (SELECT * FROM pg_database WHERE datname = $1)
SELECT statement FROM (
	SELECT 0, 0::bigint, format('ALTER DATABASE %I OWNER TO %s', datname, datdba::regrole) FROM d WHERE datdba::regrole::text <> quote_ident(current_user)
	UNION ALL
	SELECT 1, 0, format('ALTER DATABASE %I CONNECTION LIMIT %s', datname, datconnlimit) FROM d WHERE datconnlimit >= 0
	UNION ALL
	SELECT 2, 0, format('COMMENT ON DATABASE %I IS %L', datname, comment) FROM d, shobj_description(oid, 'pg_database') comment WHERE comment IS NOT NULL
	UNION ALL
	SELECT 3, 0, format('REVOKE ALL ON DATABASE %I FROM PUBLIC, %s', datname, datdba::regrole) FROM d WHERE datacl IS NOT NULL
	UNION ALL
	SELECT 4, n, format('GRANT %s ON DATABASE %I TO %s%s', privilege, datname,
		CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN grantable THEN ' WITH GRANT OPTION' END)
	FROM d, aclexplode(datacl) WITH ORDINALITY acl(grantor, grantee, privilege, grantable, n)
	UNION ALL
	SELECT 5, n, format('ALTER %sDATABASE %I SET %s TO %s', 'ROLE ' || nullif(setrole, 0)::regrole || ' IN ', datname,
		(SELECT string_agg(quote_ident(part), '.') FROM unnest(string_to_array(name, '.')) part),
		CASE WHEN lower(name) IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries')
		THEN (SELECT coalesce(string_agg(quote_literal(coalesce(replace(m[1], '""', '"'), m[2])), ', '), '''''')
			FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^",[:space:]]+)', 'g') m)
		ELSE quote_literal(value) END)
	FROM d JOIN pg_db_role_setting ON setdatabase = d.oid, unnest(setconfig) WITH ORDINALITY s(setting, n),
		split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
) found(step, n, statement) ORDER BY step, n`

func (a *admin) Clone(ctx context.Context, template, name string) error {
	statements, known := attributes.Load(template)
	if !known {
		list, err := a.column(ctx, selectAttributes, template)
		if err != nil {
			return fmt.Errorf("reading the template's settings and grants: %w", err)
		}
		statements = strings.Join(list, ";\n")
	}
	err := a.copy(ctx, template, name)
	// A session that was logging in while the template was sealed.
	if code(err) == objectInUse && a.vacate(ctx, template) == nil {
		err = a.copy(ctx, template, name)
	}
	if err != nil {
		return err
	}
	attributes.Store(template, statements) // only now is it certain that the template was there
	if statements == "" {
		return nil
	}
	return a.exec(ctx, strings.ReplaceAll(statements.(string), template, name))
}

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
