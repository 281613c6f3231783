// Package sqlscript splits a SQL script into the statements that a database's
// own command-line client would send. Its time is linear in the script's size,
// and statements are slices of the script.
//
// Templates outlive a release, so a change in how a script is split needs a new
// keyVersion in package migration.
package sqlscript

import "fmt"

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

// lexRules is how a syntax quotes and comments, beyond standard SQL.
type lexRules struct {
	backslashes    bool // a backslash escapes in every string
	escapeStrings  bool // a backslash escapes in E'…'
	dollars        bool // $tag$…$tag$
	backticks      bool // `name`
	brackets       bool // [name]
	nestedComments bool
	hashComments   bool
}

var rulesOf = map[Syntax]lexRules{
	Postgres:   {escapeStrings: true, dollars: true, nestedComments: true},
	MySQL:      {backslashes: true, backticks: true, hashComments: true},
	SQLServer:  {brackets: true, nestedComments: true},
	SQLite:     {backticks: true, brackets: true},
	DuckDB:     {escapeStrings: true, dollars: true, nestedComments: true},
	ClickHouse: {backslashes: true, dollars: true, backticks: true, nestedComments: true, hashComments: true},
}

// Statement is one statement, or on SQL Server one batch.
type Statement struct {
	Line int    // where it starts, from 1
	SQL  string // without leading comments or its delimiter

	// Copy is set for Postgres's COPY … FROM stdin, whose data is Rows.
	Copy bool
	Rows string

	// SwitchesTo is the database that a USE or a \connect names. See [Script.Switches].
	SwitchesTo string
}

// Error is a script that cannot be split, or that asks for what only an
// interactive client can do.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }
