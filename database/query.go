package database

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// Query runs a statement and returns its rows, each keyed by column name. Text
// is a string, binary data is a []byte and NULL is nil; other values are what
// the driver gives. Two columns with one name are an error, since a row could
// hold only one of them.
func (h *Handle) Query(ctx context.Context, query string, args ...any) ([]map[string]any, error) {
	rows, err := h.DB.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	targets := make([]any, len(columns))
	binary := make(map[string]bool, len(columns))
	for i, column := range columns {
		if _, taken := binary[column.Name()]; taken {
			return nil, fmt.Errorf("database: the result has two columns named %q: rename one with AS", column.Name())
		}
		binary[column.Name()] = isBinary(column)
		targets[i] = &values[i]
	}
	result := []map[string]any{}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make(map[string]any, len(columns))
		for i, column := range columns {
			row[column.Name()] = values[i]
			if bytes, ok := values[i].([]byte); ok && !binary[column.Name()] {
				row[column.Name()] = string(bytes)
			}
		}
		result = append(result, row)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return result, rows.Close()
}

// isBinary reports whether a column's bytes are binary data, and not text that
// the driver left undecoded. A column with no type counts as binary: only
// SQLite has such columns, and it returns bytes only for a blob.
func isBinary(column *sql.ColumnType) bool {
	switch name := strings.ToUpper(column.DatabaseTypeName()); name {
	case "", "BYTEA", "BIT", "IMAGE", "GEOMETRY", "GEOGRAPHY", "HIERARCHYID", "VECTOR", "UNIQUEIDENTIFIER", "UUID":
		return true
	default:
		return strings.Contains(name, "BLOB") || strings.Contains(name, "BINARY") || strings.HasPrefix(name, "ARRAY(")
	}
}
