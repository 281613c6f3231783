//go:build engine

package mysqlfamily_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/zukhruf-testing/zukhruf/database"
)

// catalogs are read whole for a database's dump, less the volatile columns.
var catalogs = []string{
	"schemata WHERE schema_name = DATABASE()",
	"tables WHERE table_schema = DATABASE()",
	"columns WHERE table_schema = DATABASE()",
	"statistics WHERE table_schema = DATABASE()",
	"partitions WHERE table_schema = DATABASE()",
	"views WHERE table_schema = DATABASE()",
	"table_constraints WHERE table_schema = DATABASE()",
	"check_constraints WHERE constraint_schema = DATABASE()",
	"referential_constraints WHERE constraint_schema = DATABASE()",
	"routines WHERE routine_schema = DATABASE()",
	"parameters WHERE specific_schema = DATABASE()",
	"triggers WHERE trigger_schema = DATABASE()",
	"events WHERE event_schema = DATABASE()",
	"schemata WHERE FALSE /*!90200 UNION SELECT library_name, library_definition, language, sql_mode, NULL, NULL FROM information_schema.libraries WHERE library_schema = DATABASE() */",
}

// volatile columns differ between two databases that were migrated alike:
// times, estimates, and the reader's own privileges.
var volatile = []string{
	"CREATED", "LAST_ALTERED", "CREATE_TIME", "UPDATE_TIME", "CHECK_TIME", "LAST_EXECUTED", "PRIVILEGES",
	"TABLE_ROWS", "AVG_ROW_LENGTH", "DATA_LENGTH", "INDEX_LENGTH", "DATA_FREE", "CARDINALITY",
}

// dump describes all that a test can learn about its database, and shares no
// code with the package that it checks.
func dump(ctx context.Context, h *database.Handle) ([]string, error) {
	conn, err := h.DB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	d := dumper{ctx: ctx, conn: conn}
	var lines []string
	for _, table := range d.values("SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'VIEW' ORDER BY 1") {
		quoted := "`" + strings.ReplaceAll(table, "`", "``") + "`"
		columns := d.values("SELECT CONCAT(IF(data_type = 'float', '0e0 + `', '`'), column_name, '`') FROM information_schema.columns"+
			" WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position", table)
		lines = append(lines, d.rows("SHOW CREATE TABLE "+quoted)...)
		lines = append(lines, d.rows("SELECT "+strings.Join(columns, ", ")+" FROM "+quoted+" USE INDEX ()")...)
	}
	// MySQL shows a table's counter as NULL until something has opened the table.
	for _, catalog := range catalogs {
		rows := d.rows("SELECT * FROM information_schema." + catalog)
		slices.Sort(rows)
		lines = append(lines, rows...)
	}
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, h.Name, "DATABASE")
	}
	return lines, d.err
}

// observe returns a dump, and then what each probe returns in one session.
func observe(ctx context.Context, h *database.Handle, probes []string) ([]string, error) {
	lines, err := dump(ctx, h)
	if err != nil {
		return nil, err
	}
	conn, err := h.DB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for _, probe := range probes {
		d := dumper{ctx: ctx, conn: conn}
		lines = append(lines, d.rows(probe)...)
		// That a table is full is an answer, and so is a failed check. Any other error is the probe's.
		if answer, ok := errors.AsType[*driver.MySQLError](d.err); ok && slices.Contains([]uint16{1114, 3819, 4025}, answer.Number) {
			lines = append(lines, fmt.Sprint(probe, ": error ", answer.Number))
		} else if d.err != nil {
			return nil, d.err
		}
	}
	return lines, nil
}

// A dumper keeps its first error.
type dumper struct {
	ctx  context.Context
	conn *sql.Conn
	err  error
}

func (d *dumper) rows(query string) (lines []string) {
	d.each(query, nil, func(columns []string, values []sql.NullString) {
		var line strings.Builder
		for i, value := range values {
			if value.Valid && !slices.Contains(volatile, columns[i]) {
				fmt.Fprintf(&line, "%s=%q ", columns[i], value.String)
			}
		}
		lines = append(lines, line.String())
	})
	return lines
}

func (d *dumper) values(query string, args ...any) (first []string) {
	d.each(query, args, func(_ []string, values []sql.NullString) { first = append(first, values[0].String) })
	return first
}

func (d *dumper) each(query string, args []any, visit func([]string, []sql.NullString)) {
	if d.err != nil {
		return
	}
	rows, err := d.conn.QueryContext(d.ctx, query, args...)
	if err != nil {
		d.err = fmt.Errorf("%s: %w", query, err)
		return
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	values := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if d.err = rows.Scan(targets...); d.err != nil {
			return
		}
		visit(columns, values)
	}
	d.err = rows.Err()
}
