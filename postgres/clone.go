package postgres

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

func (a *admin) Create(ctx context.Context, name string) error {
	if a.server.Existing {
		return a.copy(ctx, "template1", name, open)
	}
	if err := a.copy(ctx, a.imageCopy(), name, open); err != nil {
		return err
	}
	return a.copyAttributes(ctx, a.imageCopy(), name)
}

// Whether a new database takes connections.
const (
	open   = true
	closed = false
)

func (a *admin) copy(ctx context.Context, template, name string, connections bool) error {
	create := fmt.Sprintf("CREATE DATABASE %s TEMPLATE %s ALLOW_CONNECTIONS %t", ident(name), ident(template), connections)
	// Copying files forces two checkpoints: nothing on a tmpfs, but much on a
	// server whose other users must not notice us.
	if !a.server.Existing && a.version >= 15 {
		create += " STRATEGY FILE_COPY"
	}
	return a.execSlow(ctx, create)
}

// cloneName stands for a clone's name in statements that serve any clone.
const cloneName = ledger.NamePrefix + "name_of_the_clone"

// scriptFor joins such statements, for the database name.
func scriptFor(name string, statements []string) string {
	return strings.ReplaceAll(strings.Join(statements, ";\n"), cloneName, name)
}

// attributes holds, by template, the statements that give a clone what CREATE
// DATABASE does not copy.
var attributes sync.Map

// selectAttributes reads them from the database $1, for the database $2.
// A list setting is written element by element, as pg_dump does.
const selectAttributes = `
WITH d AS (SELECT * FROM pg_database WHERE datname = $1)
SELECT statement FROM (
	SELECT 0, 0::bigint, format('ALTER DATABASE %I OWNER TO %s', $2::text, datdba::regrole) FROM d WHERE datdba::regrole::text <> quote_ident(current_user)
	UNION ALL
	SELECT 1, 0, format('ALTER DATABASE %I CONNECTION LIMIT %s', $2::text, datconnlimit) FROM d WHERE datconnlimit >= 0
	UNION ALL
	SELECT 2, 0, format('COMMENT ON DATABASE %I IS %L', $2::text, comment) FROM d, shobj_description(oid, 'pg_database') comment WHERE comment IS NOT NULL AND datname <> 'postgres'
	UNION ALL
	SELECT 3, 0, format('REVOKE ALL ON DATABASE %I FROM PUBLIC, %s', $2::text, datdba::regrole) FROM d WHERE datacl IS NOT NULL
	UNION ALL
	SELECT 4, n, format('GRANT %s ON DATABASE %I TO %s%s', privilege, $2::text,
		CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN grantable THEN ' WITH GRANT OPTION' END)
	FROM d, aclexplode(datacl) WITH ORDINALITY acl(grantor, grantee, privilege, grantable, n)
	UNION ALL
	SELECT 5, n, format('ALTER %sDATABASE %I SET %s TO %s', 'ROLE ' || nullif(setrole, 0)::regrole || ' IN ', $2::text,
		(SELECT string_agg(quote_ident(part), '.') FROM unnest(string_to_array(name, '.')) part),
		CASE WHEN lower(name) IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries')
		THEN (SELECT coalesce(string_agg(quote_literal(coalesce(replace(m[1], '""', '"'), m[2])), ', '), '''''')
			FROM regexp_matches(value, '"((?:[^"]|"")*)"|([^",[:space:]]+)', 'g') m)
		ELSE quote_literal(value) END)
	FROM d JOIN pg_db_role_setting ON setdatabase = d.oid, unnest(setconfig) WITH ORDINALITY s(setting, n),
		split_part(setting, '=', 1) name, substr(setting, length(name) + 2) value
) found(step, n, statement) ORDER BY step, n`

func (a *admin) copyAttributes(ctx context.Context, source, name string) error {
	statements, err := sqlrows.Column(ctx, a.db, selectAttributes, source, cloneName)
	if err != nil || len(statements) == 0 {
		return err
	}
	return a.exec(ctx, scriptFor(name, statements))
}

func (a *admin) Clone(ctx context.Context, template, name string) error {
	statements, known := attributes.Load(template)
	if !known {
		var err error
		if statements, err = sqlrows.Column(ctx, a.db, selectAttributes, template, cloneName); err != nil {
			return fmt.Errorf("reading the template's settings and grants: %w", err)
		}
	}
	err := a.copy(ctx, template, name, !a.closesSpares)
	// A session that was logging in while the template was sealed.
	if code(err) == objectInUse && a.vacate(ctx, template) == nil {
		err = a.copy(ctx, template, name, !a.closesSpares)
	}
	if err != nil {
		return err
	}
	attributes.Store(template, statements) // only now is it certain that the template was there
	if !a.sparesUntouched() {
		if err := a.rename(ctx, template, name); err != nil {
			return err
		}
	}
	// A setting or a comment may hold the template's name too.
	if script := strings.ReplaceAll(scriptFor(name, statements.([]string)), template, name); script != "" {
		return a.exec(ctx, script)
	}
	return nil
}
