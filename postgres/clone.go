package postgres

import (
	"context"
	"fmt"
	"strings"
	"sync"
)

func (a *admin) Create(ctx context.Context, name string) error {
	return a.copy(ctx, "template1", name)
}

func (a *admin) copy(ctx context.Context, template, name string) error {
	create := "CREATE DATABASE " + ident(name) + " TEMPLATE " + ident(template)
	if a.server.Existing {
		return a.execSlow(ctx, create)
	}
	// Copying files forces two checkpoints: nothing on a tmpfs, but much on a
	// server whose other users must not notice us.
	if a.version >= 15 {
		create += " STRATEGY FILE_COPY"
	}
	err := a.execSlow(ctx, create)
	if code(err) == diskFull {
		return fmt.Errorf("%w: the server keeps its databases in memory, and Options.Memory gives it more", err)
	}
	return err
}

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
