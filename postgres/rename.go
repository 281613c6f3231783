package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
)

// A migration that calls current_database() gets the template's name, and may
// store it: in a foreign server that loops back, or in a function or view that
// it builds with format(). Each clone must have its own name there.

// renames caches, by template, the statements that replace the template's name
// in a clone.
var renames = templateCache[[]string]{query: selectRenames + selectUnrenamed + selectSuspectTables}

// selectRenames selects those statements, with $2 in place of the template's
// name $1. $3 is that name as a view stores it. Objects with an OID below 16384
// came with the server.
const selectRenames = `
SELECT replace(statement, $1, $2) FROM (
	SELECT format('%s OPTIONS (SET %I %L)', alteration, option_name, option_value) FROM (
		SELECT format('ALTER SERVER %I', srvname), srvoptions FROM pg_foreign_server
		UNION ALL SELECT format('ALTER USER MAPPING FOR %s SERVER %I', CASE umuser WHEN 0 THEN 'PUBLIC' ELSE quote_ident(usename) END, srvname), umoptions FROM pg_user_mappings
		UNION ALL SELECT format('ALTER FOREIGN TABLE %s', ftrelid::regclass), ftoptions FROM pg_foreign_table
	) foreign_object(alteration, options), pg_options_to_table(options) WHERE strpos(option_value, $1) > 0
	UNION ALL
	SELECT pg_get_functiondef(oid) FROM pg_proc
	WHERE oid >= 16384 AND prokind <> 'a' AND (strpos(concat(prosrc, proconfig), $1) > 0 OR strpos(concat(prosqlbody, proargdefaults), $3) > 0) AND strpos(proname, $1) = 0
	UNION ALL
	SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', c.oid::regclass, 'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(c.oid))
	FROM pg_class c JOIN pg_rewrite r ON ev_class = c.oid
	WHERE r.oid >= 16384 AND relkind = 'v' AND rulename = '_RETURN' AND strpos(relname, $1) = 0 AND strpos(ev_action::text, $3) > 0
) found(statement)`

// selectUnrenamed names something else that holds the template's name, if there is
// any. $1 is the name as a parse tree stores it, and $2 as text.
const selectUnrenamed = `
SELECT what FROM (
	SELECT 'a column default', oid, adbin::text FROM pg_attrdef
	UNION ALL SELECT 'a constraint', oid, conbin::text FROM pg_constraint
	UNION ALL SELECT 'a domain', oid, typdefaultbin::text FROM pg_type
	UNION ALL SELECT 'an index', indexrelid, concat(indexprs, indpred) FROM pg_index
	UNION ALL SELECT 'a policy', oid, concat(polqual, polwithcheck) FROM pg_policy
	UNION ALL SELECT 'a trigger', oid, concat(tgqual, encode(tgargs, 'escape')) FROM pg_trigger
	UNION ALL SELECT 'a rule or materialized view', r.oid, concat(ev_qual, ev_action) FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class
		WHERE r.oid >= 16384 AND NOT (relkind = 'v' AND rulename = '_RETURN')
) found(what, oid, tree) WHERE oid >= 16384 AND (strpos(tree, $1) > 0 OR strpos(tree, $2) > 0) LIMIT 1`

// selectSuspectTables selects the tables whose first 16 MB hold the name $1, if only in a deleted
// row. Searching a table's file is many times faster than turning its rows into text.
const selectSuspectTables = `
SELECT oid::regclass::text FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'm') AND relpersistence <> 't' AND EXISTS (
	SELECT FROM unnest(ARRAY[oid, reltoastrelid]) part
	WHERE position(convert_to($1, 'UTF8') IN pg_read_binary_file(pg_relation_filepath(part), 0, 16 << 20, true)) > 0)`

// refuseNameInRows returns [lease.ErrNoClone] if a row of a new clone holds the template's
// name. Updating that row would fire triggers, and change the table's order.
func refuseNameInRows(ctx context.Context, conn *pgx.Conn, template string) error {
	rows, _ := conn.Query(ctx, selectSuspectTables, template) // the rows report any error
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, table := range tables {
		var found bool
		if err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM ONLY "+table+" t WHERE strpos(ROW(t.*)::text, $1) > 0)", template).Scan(&found); err != nil {
			return err
		} else if found {
			return fmt.Errorf("%w: a row of %s holds its database's name", lease.ErrNoClone, table)
		}
	}
	return err
}

// withoutEventTriggers keeps the schema's event triggers from firing. The setting needs a
// superuser, so it is changed only if there is such a trigger, which only a
// superuser can have made.
const withoutEventTriggers = "SELECT set_config('session_replication_role', 'replica', false) FROM pg_event_trigger; SET check_function_bodies = off;"

// findRenames searches a clone. It returns [lease.ErrNoClone] if the template's
// name is somewhere that rename cannot change.
func findRenames(ctx context.Context, conn *pgx.Conn, template string) ([]string, error) {
	// A stored parse tree holds a constant as a list of decimal bytes.
	bytes := strings.Trim(fmt.Sprintf("%d", []byte(template)), "[]")
	var what string
	if err := conn.QueryRow(ctx, selectUnrenamed, bytes, template).Scan(&what); err == nil {
		return nil, fmt.Errorf("%w: %s holds its database's name", lease.ErrNoClone, what)
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return nil, err
	}
	rows, _ := conn.Query(ctx, selectRenames, template, namePlaceholder, bytes) // the rows report any error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// rename replaces the template's name with name, wherever the clone name has
// stored it. The template allows no connections, so its first clone is searched
// instead.
func (a *admin) rename(ctx context.Context, template, name string) (err error) {
	defer func() {
		if err != nil && !errors.Is(err, lease.ErrNoClone) {
			err = fmt.Errorf("putting the database's name where the schema stored current_database(): %w", err)
		}
	}()
	known, searched := renames.load(template)
	if searched && len(known) == 0 {
		return nil
	}
	conn, err := dialWritable(ctx, a.server, name)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if !searched {
		if !a.server.Existing { // where we may not read files
			if err := refuseNameInRows(ctx, conn, template); err != nil {
				return err
			}
		}
		if known, err = findRenames(ctx, conn, template); err != nil {
			return err
		}
		renames.store(template, known)
	}
	if len(known) > 0 {
		if _, err := conn.Exec(ctx, withoutEventTriggers+scriptFor(name, known)); err != nil {
			return err
		}
	}
	return nil
}
