package migration

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A versionWriter writes a folder's version table, so that the folder's tool
// finds nothing left to do.
//
// The tool would write to the table after each file. Only a file that mentions
// the table could notice, so the rows are held back until such a file comes, or
// until the end of the folder.
type versionWriter struct {
	versionTable
	session *session

	pending []string // versions that are applied and not yet written
	ours    bool     // this writer created the table, so it may write to it even if the files have changed its columns
	off     bool     // there is no table to write, or it is another folder's or another tool's

	inherited []string // the table's versions when a folder was resumed, or nil
}

// newVersionWriter returns the writer for a step. It creates the version table,
// unless the tool has none on this database or the files create it. The
// database already has the first done of the scripts.
func newVersionWriter(ctx context.Context, s *session, step step, scripts []script, done int) (*versionWriter, error) {
	w := &versionWriter{versionTable: versionTables[step.tool], session: s}
	w.name = step.table
	first := slices.IndexFunc(scripts, func(s script) bool { return s.tableUse != unmentioned })
	if w.name.table == "" || w.definitions[s.Syntax] == "" || w.onDemand && first < 0 ||
		!slices.ContainsFunc(scripts, func(s script) bool { return w.version(s.name) != "" }) {
		w.off = true
		return w, nil
	}
	if done > 0 {
		return w, w.explain(w.resume(ctx, w.version(scripts[done-1].name)))
	}
	err := w.inspect(ctx)
	if err == nil && (first < 0 || scripts[first].tableUse != definesTable) {
		err = w.write(ctx, false)
	}
	return w, w.explain(err)
}

// settleSchema fixes which schema the table is in, before a file can change the
// search path.
func (w *versionWriter) settleSchema(ctx context.Context) error {
	if w.session.Syntax != sqlscript.Postgres || w.name.schema != "" {
		return nil
	}
	current, err := w.session.column(ctx, "SELECT coalesce(current_schema(), '')")
	if err == nil {
		w.name.schema = current[0]
	}
	return err
}

// resume continues the table that the folder's earlier files have left, which must
// have the last one's version.
func (w *versionWriter) resume(ctx context.Context, last string) (err error) {
	if err := w.settleSchema(ctx); err != nil {
		return err
	}
	if w.inherited, err = w.recorded(ctx); err == nil && !slices.Contains(w.inherited, last) {
		return ErrCannotResume
	}
	return err
}

// recorded returns the table's versions, sorted. It returns none if the table is
// missing, or does not have the tool's columns.
func (w *versionWriter) recorded(ctx context.Context) ([]string, error) {
	columns, err := w.columns(ctx)
	if err != nil || !w.fits(columns) {
		return nil, err
	}
	versions, err := w.versions(ctx)
	slices.Sort(versions)
	return versions, err
}

// inspect sets w.off if an earlier step has left a table of that name that we must
// not write to.
func (w *versionWriter) inspect(ctx context.Context) error {
	if err := w.settleSchema(ctx); err != nil {
		return err
	}
	columns, err := w.columns(ctx)
	if err != nil || len(columns) == 0 {
		return err
	}
	if w.off = !w.fits(columns); w.off || w.manyFolders {
		return nil
	}
	versions, err := w.versions(ctx)
	w.off = len(versions) > 0
	return err
}

// before brings the table up to date for a file that mentions it.
func (w *versionWriter) before(ctx context.Context, s *script) error {
	if w.off || s.tableUse != usesTable {
		return nil
	}
	// golang-migrate marks a version as dirty while its file runs.
	dirty := w.dirtyColumn != "" && w.version(s.name) != ""
	if dirty {
		w.applied(s)
	}
	return w.explain(w.write(ctx, dirty))
}

func (w *versionWriter) applied(s *script) {
	if w.off {
		return
	}
	if version := w.version(s.name); version != "" {
		w.pending = append(w.pending, version)
	}
}

// finish writes the remaining versions, in a session that has none of the
// files' settings.
func (w *versionWriter) finish(ctx context.Context) error {
	w.session.disconnect()
	if w.inherited != nil {
		// A file can change the table without naming it, as DROP SCHEMA does. The earlier
		// versions would not have been in it yet, had the whole folder been applied.
		if now, err := w.recorded(ctx); err != nil || !slices.Equal(now, w.inherited) {
			return w.explain(cmp.Or(err, ErrCannotResume))
		}
	}
	return w.explain(w.write(ctx, false))
}

func (w *versionWriter) explain(err error) error {
	if err != nil {
		return fmt.Errorf("writing the version table %s: %w", w.name.table, err)
	}
	return nil
}

// write makes the table if it is missing, and adds the pending versions.
func (w *versionWriter) write(ctx context.Context, dirty bool) error {
	if w.off {
		return nil
	}
	columns, err := w.columns(ctx)
	if err != nil {
		return err
	}
	var statements, present []string
	versions := w.pending
	switch {
	case len(columns) == 0:
		if exists, err := w.schemaExists(ctx); err != nil || !exists {
			return err // a later file may create the schema
		}
		w.ours = true
		statements = []string{"CREATE TABLE " + w.table() + " " + w.definitions[w.session.Syntax]}
	case !w.ours && !w.fits(columns):
		return nil
	default:
		if present, err = w.versions(ctx); err != nil {
			return err
		}
	}
	if w.startsAtZero && len(present) == 0 {
		versions = append([]string{"0"}, versions...)
	}
	w.pending = nil
	return w.session.runGenerated(ctx, w.name.table, append(statements, w.record(versions, present, dirty)...))
}

// record returns the statements that add versions to a table that already has
// the versions in present.
func (w *versionWriter) record(versions, present []string, dirty bool) (statements []string) {
	syntax := w.session.Syntax
	if w.latestOnly && len(versions) > 0 {
		// On ClickHouse, golang-migrate appends, and reads the row of the highest sequence.
		if len(present) > 0 && syntax != sqlscript.ClickHouse {
			statements = []string{"DELETE FROM " + w.table()}
		}
		versions, present = versions[len(versions)-1:], nil
	}
	written := map[string]bool{}
	for _, version := range present {
		written[version] = true
	}
	var literals []string
	for _, version := range versions {
		if written[version] {
			continue
		}
		written[version] = true
		if !w.numeric {
			version = textLiteral(syntax, version)
		}
		literals = append(literals, version)
	}

	insert, others := "INSERT INTO "+w.table()+" ("+w.column, ""
	fill := func(column, value string) {
		if column != "" {
			insert, others = insert+", "+column, others+", "+value+" AS "+column
		}
	}
	fill(w.appliedColumn, boolLiteral(syntax, true))
	fill(w.dirtyColumn, boolLiteral(syntax, dirty))
	fill(w.timeColumn, "CURRENT_TIMESTAMP")
	if syntax == sqlscript.ClickHouse && len(literals) > 0 {
		if w.latestOnly {
			fill("sequence", fmt.Sprint(time.Now().UnixNano()))
		}
		// Use one INSERT: each writes files, and on ClickHouse the schema is applied
		// for every test.
		literals = []string{"arrayJoin([" + strings.Join(literals, ", ") + "])"}
	}
	for _, literal := range literals {
		statements = append(statements, insert+") SELECT "+literal+" AS "+w.column+others)
	}
	return statements
}

// fits reports whether a table with these columns is the tool's version table.
func (w *versionWriter) fits(columns []string) bool {
	filled := slices.DeleteFunc([]string{w.column, w.appliedColumn, w.dirtyColumn, w.timeColumn}, func(c string) bool { return c == "" })
	rest := slices.DeleteFunc(slices.Clone(columns), func(c string) bool { return slices.Contains(w.defaultColumns, c) })
	slices.Sort(filled)
	slices.Sort(rest)
	return slices.Equal(filled, rest)
}

// table returns the table's name as SQL.
func (w *versionWriter) table() string {
	if w.name.schema == "" {
		return w.name.table
	}
	return `"` + strings.ReplaceAll(w.name.schema, `"`, `""`) + `"."` + w.name.table + `"`
}

func (w *versionWriter) versions(ctx context.Context) ([]string, error) {
	return w.session.column(ctx, "SELECT "+w.column+" FROM "+w.table())
}

// columns returns the table's columns in lower case, or none if it does not exist.
func (w *versionWriter) columns(ctx context.Context) ([]string, error) {
	const standard = "SELECT lower(COLUMN_NAME) FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = '%s' AND TABLE_SCHEMA = "
	var query string
	switch w.session.Syntax {
	case sqlscript.Postgres:
		return w.session.column(ctx, "SELECT attname FROM pg_catalog.pg_attribute WHERE attnum > 0 AND NOT attisdropped "+
			"AND attrelid = to_regclass("+textLiteral(sqlscript.Postgres, w.table())+")")
	case sqlscript.MySQL:
		query = standard + "DATABASE()"
	case sqlscript.SQLServer:
		query = standard + "SCHEMA_NAME()"
	case sqlscript.ClickHouse:
		query = "SELECT name FROM system.columns WHERE table = '%s' AND database = currentDatabase()"
	default:
		query = "SELECT lower(name) FROM pragma_table_info('%s')"
	}
	return w.session.column(ctx, fmt.Sprintf(query, w.name.table))
}

func (w *versionWriter) schemaExists(ctx context.Context) (bool, error) {
	if w.session.Syntax != sqlscript.Postgres {
		return true, nil
	}
	schema := "current_schema()"
	if w.name.schema != "" {
		schema = textLiteral(sqlscript.Postgres, w.name.schema)
	}
	found, err := w.session.column(ctx, "SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname = "+schema)
	return len(found) > 0, err
}

// textLiteral quotes text in a way that works even if a file has changed the
// session's escaping rules.
func textLiteral(syntax sqlscript.Syntax, text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	switch syntax {
	case sqlscript.Postgres:
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	case sqlscript.ClickHouse:
		return strings.ReplaceAll(quoted, `\`, `\\`)
	case sqlscript.MySQL:
		return fmt.Sprintf("_utf8mb4 X'%x'", text)
	case sqlscript.SQLServer:
		return "N" + quoted
	default:
		return quoted
	}
}

func boolLiteral(syntax sqlscript.Syntax, value bool) string {
	switch {
	case syntax == sqlscript.Postgres:
		return fmt.Sprint(value)
	case value:
		return "1"
	default:
		return "0"
	}
}
