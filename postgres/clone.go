package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
)

func (a *admin) Create(ctx context.Context, name string) error {
	if a.server.Existing {
		return a.copyDatabase(ctx, "template1", name, allowConnections)
	}
	if err := a.copyDatabase(ctx, a.imageCopy(), name, allowConnections); err != nil {
		return err
	}
	if err := a.copyAttributes(ctx, a.imageCopy(), name); err != nil {
		return err
	}
	return a.redirectLoopbacks(ctx, name)
}

// Values for the last argument of copyDatabase.
const (
	allowConnections  = true
	refuseConnections = false
)

func (a *admin) copyDatabase(ctx context.Context, template, name string, connections bool) error {
	create := fmt.Sprintf("CREATE DATABASE %s TEMPLATE %s ALLOW_CONNECTIONS %t", ident(name), ident(template), connections)
	// FILE_COPY forces two checkpoints. They cost nothing on a tmpfs, but would
	// slow down the other users of an existing server.
	if !a.server.Existing && a.version >= 15 {
		create += " STRATEGY FILE_COPY"
	}
	return a.execSlow(ctx, create)
}

// namePlaceholder stands for a clone's name in statements that are cached for
// all clones of a template.
const namePlaceholder = ledger.NamePrefix + "name_of_the_clone"

// scriptFor joins such statements into a script, with name in place of the
// placeholder.
func scriptFor(name string, statements []string) string {
	return strings.ReplaceAll(strings.Join(statements, ";\n"), namePlaceholder, name)
}

// attributes caches, by template, the statements that give a clone what CREATE
// DATABASE does not copy: owner, connection limit, comment, grants and
// settings.
var attributes = templateCache[[]string]{query: selectAttributes}

// selectAttributes selects the statements that give the database $2 the
// attributes of the database $1. A list setting is written element by element,
// as pg_dump does.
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
	statements, err := sqlrows.Column(ctx, a.db, selectAttributes, source, namePlaceholder)
	if err != nil || len(statements) == 0 {
		return err
	}
	return a.exec(ctx, scriptFor(name, statements))
}

// attributesOf returns the statements that give a clone its template's attributes.
func (a *admin) attributesOf(ctx context.Context, template string) ([]string, error) {
	if known, ok := attributes.load(template); ok {
		return known, nil
	}
	statements, err := sqlrows.Column(ctx, a.db, selectAttributes, template, namePlaceholder)
	if err != nil {
		return nil, fmt.Errorf("reading the template's settings and grants: %w", err)
	}
	return statements, nil
}

func (a *admin) Clone(ctx context.Context, template, name string) error {
	statements, err := a.attributesOf(ctx, template)
	if err != nil {
		return err
	}
	connections := !a.closesSpares && !a.recycles
	err = a.copyDatabase(ctx, template, name, connections)
	// The template can still have a session that was logging in while it was
	// sealed.
	if code(err) == objectInUse && a.endSessionsAndWait(ctx, template) == nil {
		err = a.copyDatabase(ctx, template, name, connections)
	}
	if err != nil {
		return err
	}
	if a.recycles {
		// If this fails, recycling restores every file or gives up.
		_ = a.exec(ctx, "SELECT "+recycleSchema+".backdate($1, $2)", template, name)
		if err := a.exec(ctx, "ALTER DATABASE "+ident(name)+" ALLOW_CONNECTIONS true"); err != nil {
			return err
		}
	}
	return a.finishClone(ctx, template, name, statements)
}

// finishClone gives a database that has its template's files its own name in
// them, and runs statements, which are from attributesOf.
func (a *admin) finishClone(ctx context.Context, template, name string, statements []string) error {
	attributes.store(template, statements) // only the copy's success proves that the query found the template
	if !a.sparesUntouched() {
		if err := a.rename(ctx, template, name); err != nil {
			return err
		}
	}
	// A setting or a comment may hold the template's name too.
	if script := strings.ReplaceAll(scriptFor(name, statements), template, name); script != "" {
		return a.exec(ctx, script)
	}
	return nil
}
