// Package sqlscript splits a SQL script into the statements that a database's
// own command-line client would send.
package sqlscript

// Syntax is one family's rules for quotes, comments and the end of a statement.
type Syntax int

// The syntaxes. MySQL covers MariaDB.
const (
	Postgres Syntax = iota + 1
	MySQL
	SQLServer
	SQLite
	DuckDB
	ClickHouse
)

// Statement is one statement, or on SQL Server one batch.
type Statement struct {
	Line int    // where it starts, from 1
	SQL  string // without leading comments or its delimiter
}
