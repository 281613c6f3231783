package migration

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A history writes a folder's version table, so that the folder's tool finds
// nothing left to do.
//
// A tool writes to the table after each file. Only a file that mentions the
// table can tell, so the rows wait for such a file, or for the folder's end.
type history struct {
	versionTable
	session *session

	pending []string // versions that are applied and not yet written
	ours    bool     // this history has made the table, so it may write to it whatever the files do to it
	off     bool     // there is no table to write, or it is another folder's or another tool's
}

// startHistory makes the version table of a step, if it has one on this database
// and its files do not make it.
func startHistory(ctx context.Context, s *session, step step, scripts []script) (*history, error) {
	h := &history{versionTable: versionTables[step.tool], session: s}
	h.name = step.table
	first := slices.IndexFunc(scripts, func(s script) bool { return s.tableUse != unmentioned })
	if h.name.table == "" || h.definitions[s.Syntax] == "" || h.onDemand && first < 0 ||
		!slices.ContainsFunc(scripts, func(s script) bool { return h.version(s.name) != "" }) {
		h.off = true
		return h, nil
	}
	err := h.claim(ctx)
	if err == nil && (first < 0 || scripts[first].tableUse != definesTable) {
		err = h.write(ctx, false)
	}
	return h, h.explain(err)
}

// claim fixes the table's schema before a file can change the search path, and
// looks at what earlier steps have left there.
func (h *history) claim(ctx context.Context) error {
	if h.session.Syntax == sqlscript.Postgres && h.name.schema == "" {
		current, err := h.session.column(ctx, "SELECT coalesce(current_schema(), '')")
		if err != nil {
			return err
		}
		h.name.schema = current[0]
	}
	columns, err := h.columns(ctx)
	if err != nil || len(columns) == 0 {
		return err
	}
	if h.off = !h.fits(columns); h.off || h.manyFolders {
		return nil
	}
	versions, err := h.versions(ctx)
	h.off = len(versions) > 0
	return err
}

// before brings the table up to date for a file that mentions it.
func (h *history) before(ctx context.Context, s *script) error {
	if h.off || s.tableUse != usesTable {
		return nil
	}
	// golang-migrate marks a version as dirty while its file runs.
	dirty := h.dirtyColumn != "" && h.version(s.name) != ""
	if dirty {
		h.applied(s)
	}
	return h.explain(h.write(ctx, dirty))
}

func (h *history) applied(s *script) {
	if h.off {
		return
	}
	if version := h.version(s.name); version != "" {
		h.pending = append(h.pending, version)
	}
}

// finish writes the remaining versions, in a session that has none of the
// files' settings.
func (h *history) finish(ctx context.Context) error {
	h.session.hangUp()
	return h.explain(h.write(ctx, false))
}

func (h *history) explain(err error) error {
	if err != nil {
		return fmt.Errorf("writing the version table %s: %w", h.name.table, err)
	}
	return nil
}

// write makes the table if it is missing, and adds the pending versions.
func (h *history) write(ctx context.Context, dirty bool) error {
	if h.off {
		return nil
	}
	columns, err := h.columns(ctx)
	if err != nil {
		return err
	}
	var statements, present []string
	versions := h.pending
	switch {
	case len(columns) == 0:
		if exists, err := h.schemaExists(ctx); err != nil || !exists {
			return err // a later file may create the schema
		}
		h.ours = true
		statements = []string{"CREATE TABLE " + h.table() + " " + h.definitions[h.session.Syntax]}
	case !h.ours && !h.fits(columns):
		return nil
	default:
		if present, err = h.versions(ctx); err != nil {
			return err
		}
	}
	if h.startsAtZero && len(present) == 0 {
		versions = append([]string{"0"}, versions...)
	}
	h.pending = nil
	return h.session.runOwn(ctx, h.name.table, append(statements, h.record(versions, present, dirty)...))
}

// record returns the statements that note versions in a table that has present.
func (h *history) record(versions, present []string, dirty bool) (statements []string) {
	syntax := h.session.Syntax
	if h.latestOnly && len(versions) > 0 {
		// On ClickHouse, golang-migrate appends, and reads the row of the highest sequence.
		if len(present) > 0 && syntax != sqlscript.ClickHouse {
			statements = []string{"DELETE FROM " + h.table()}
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
		if !h.numeric {
			version = textLiteral(syntax, version)
		}
		literals = append(literals, version)
	}

	insert, others := "INSERT INTO "+h.table()+" ("+h.column, ""
	fill := func(column, value string) {
		if column != "" {
			insert, others = insert+", "+column, others+", "+value+" AS "+column
		}
	}
	fill(h.appliedColumn, boolLiteral(syntax, true))
	fill(h.dirtyColumn, boolLiteral(syntax, dirty))
	fill(h.timeColumn, "CURRENT_TIMESTAMP")
	if syntax == sqlscript.ClickHouse && len(literals) > 0 {
		if h.latestOnly {
			fill("sequence", fmt.Sprint(time.Now().UnixNano()))
		}
		// Each test's database is migrated anew, and each INSERT writes files.
		literals = []string{"arrayJoin([" + strings.Join(literals, ", ") + "])"}
	}
	for _, literal := range literals {
		statements = append(statements, insert+") SELECT "+literal+" AS "+h.column+others)
	}
	return statements
}

// fits reports whether a table with these columns is the tool's.
func (h *history) fits(columns []string) bool {
	filled := slices.DeleteFunc([]string{h.column, h.appliedColumn, h.dirtyColumn, h.timeColumn}, func(c string) bool { return c == "" })
	rest := slices.DeleteFunc(slices.Clone(columns), func(c string) bool { return slices.Contains(h.defaultColumns, c) })
	slices.Sort(filled)
	slices.Sort(rest)
	return slices.Equal(filled, rest)
}

// table returns the table's name as SQL.
func (h *history) table() string {
	if h.name.schema == "" {
		return h.name.table
	}
	return `"` + strings.ReplaceAll(h.name.schema, `"`, `""`) + `"."` + h.name.table + `"`
}

func (h *history) versions(ctx context.Context) ([]string, error) {
	return h.session.column(ctx, "SELECT "+h.column+" FROM "+h.table())
}

// columns returns the table's columns in lower case, or none if it does not exist.
func (h *history) columns(ctx context.Context) ([]string, error) {
	const standard = "SELECT lower(COLUMN_NAME) FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = '%s' AND TABLE_SCHEMA = "
	var query string
	switch h.session.Syntax {
	case sqlscript.Postgres:
		return h.session.column(ctx, "SELECT attname FROM pg_catalog.pg_attribute WHERE attnum > 0 AND NOT attisdropped "+
			"AND attrelid = to_regclass("+textLiteral(sqlscript.Postgres, h.table())+")")
	case sqlscript.MySQL:
		query = standard + "DATABASE()"
	case sqlscript.SQLServer:
		query = standard + "SCHEMA_NAME()"
	case sqlscript.ClickHouse:
		query = "SELECT name FROM system.columns WHERE table = '%s' AND database = currentDatabase()"
	default:
		query = "SELECT lower(name) FROM pragma_table_info('%s')"
	}
	return h.session.column(ctx, fmt.Sprintf(query, h.name.table))
}

func (h *history) schemaExists(ctx context.Context) (bool, error) {
	if h.session.Syntax != sqlscript.Postgres {
		return true, nil
	}
	schema := "current_schema()"
	if h.name.schema != "" {
		schema = textLiteral(sqlscript.Postgres, h.name.schema)
	}
	found, err := h.session.column(ctx, "SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname = "+schema)
	return len(found) > 0, err
}

// textLiteral quotes text, whatever a file has made of the session's escaping rules.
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

// A tableUse is what a file first does with its tool's version table.
type tableUse int

const (
	unmentioned  tableUse = iota
	usesTable             // it expects the table to be there
	definesTable          // it creates the table, or drops it in order to
)

// tableUseFinder returns a function that tells what a statement does with the table.
func tableUseFinder(table string) func(sql string) tableUse {
	if table == "" {
		return func(string) tableUse { return unmentioned }
	}
	mention := regexp.MustCompile(`\b` + table + `\b`)
	definition := regexp.MustCompile(`\b(?:create\s+(?:\w+\s+){0,2}table(?:\s+if\s+not\s+exists)?|drop\s+table\s+if\s+exists)\s+(?:\S+\.)?\W?` + table + `\b`)
	return func(sql string) tableUse {
		switch sql = strings.ToLower(sql); {
		case !strings.Contains(sql, table) || !mention.MatchString(sql): // the first is much faster
			return unmentioned
		case definition.MatchString(sql):
			return definesTable
		default:
			return usesTable
		}
	}
}
