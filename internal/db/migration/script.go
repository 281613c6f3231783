package migration

import (
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A script is the up migration of one file, which has been parsed and checked.
type script struct {
	file
	values       substitutions
	dumped       *dumpedDatabase // shared by all the scripts of a plan
	parts        []sqlscript.Script
	foreignLines []int // the lines of the foreignDown markers that analyze has not reached yet

	count           int  // how many statements it has
	needTransaction bool // one of them works only inside a transaction
	mayBegin        bool // one of SQL Server's batches mentions a transaction
	endsSession     bool // its settings must not reach the next file
	dropsTable      bool
	tableUse        tableUse
	rawLines        map[int]bool // the first lines of the INSERTs that have bytes that are not UTF-8
}

// scripts parses a step's files, so that a refusal comes before any statement runs.
func (s step) scripts(syntax sqlscript.Syntax, dumped *dumpedDatabase) ([]script, error) {
	scripts := make([]script, len(s.files))
	charset, tableUseOf := &clientCharset{saved: map[string]bool{}}, tableUseFinder(s.table.table)
	for i, f := range s.files {
		scripts[i] = script{file: f, values: s.values, dumped: dumped, rawLines: map[int]bool{}}
		if err := scripts[i].cut(syntax, s.values.apply(f.text)); err != nil {
			return nil, err
		}
		if err := scripts[i].analyze(syntax, charset, tableUseOf); err != nil {
			return nil, err
		}
	}
	return scripts, nil
}

// A statement is one statement of a script, or a whole block between
// StatementBegin and StatementEnd.
type statement struct {
	sqlscript.Statement
	block bool
}

// lineOf returns the file's line for an offset in the statement.
func (st statement) lineOf(offset int) int { return st.Line + strings.Count(st.SQL[:offset], "\n") }

// written yields the script's statements as they are in the file.
func (s *script) written() iter.Seq2[statement, error] {
	return func(yield func(statement, error) bool) {
		for _, part := range s.parts {
			for st, err := range part.Statements() {
				if refused, ok := errors.AsType[*sqlscript.Error](err); ok {
					err = refusal("%s:%d: %s", s.name, refused.Line, refused.Cause)
				}
				if !yield(statement{Statement: st, block: part.Form == sqlscript.Whole}, err) || err != nil {
					return
				}
			}
		}
	}
}

// statements yields the script's statements, rewritten to run on the test's
// database. A statement with SwitchesTo set must not be sent to the server.
func (s *script) statements(syntax sqlscript.Syntax) iter.Seq2[statement, error] {
	return func(yield func(statement, error) bool) {
		for st, err := range s.written() {
			if err == nil && st.SwitchesTo == "" {
				if st.SQL = s.dumped.retarget(syntax, st); st.SQL == "" {
					continue
				}
			}
			if !yield(st, err) {
				return
			}
		}
	}
}

// split is like statements, but yields the statements of a block one by one.
func (s *script) split(syntax sqlscript.Syntax) iter.Seq2[statement, error] {
	split := *s
	split.parts = slices.Clone(s.parts)
	for i, part := range split.parts {
		if part.Form == sqlscript.Whole {
			split.parts[i].Form = sqlscript.Client
		}
	}
	return split.statements(syntax)
}

// schemaSetting matches the settings that Flyway restores after each migration.
var schemaSetting = regexp.MustCompile(`(?i)^SET\s+(?:SESSION\s+)?(?:search_path|SCHEMA|ROLE)\b`)

// dumpPreamble is in all of pg_dump's output. It empties the search path, so a
// dump needs a session of its own: later files could not use unqualified names.
const dumpPreamble = "SELECT pg_catalog.set_config('search_path', '', false)"

// analyze reads the script's statements, to refuse those that could be misread
// and to learn how to run the rest.
func (s *script) analyze(syntax sqlscript.Syntax, charset *clientCharset, tableUseOf func(sql string) tableUse) error {
	for st, err := range s.written() {
		if err != nil {
			return err
		}
		verb := verbOf(syntax, st.SQL)
		at, cause := s.missingValue(st.SQL)
		if cause == "" {
			at, cause = s.checkEncoding(syntax, charset, verb, st)
		}
		if cause == "" {
			cause = s.dumped.observe(syntax, st)
		}
		if cause != "" {
			return refusal("%s:%d: %s", s.name, st.lineOf(at), cause)
		}
		if err := s.checkForeignMarkers(syntax, st); err != nil {
			return err
		}
		s.count++
		if s.tableUse == unmentioned {
			s.tableUse = tableUseOf(st.SQL)
		}
		s.dropsTable = s.dropsTable || verb == "DROP" && strings.HasPrefix(opening(syntax, st.SQL), "DROP TABLE ")
		s.needTransaction = s.needTransaction || needsTransaction(syntax, verb, st.SQL)
		s.mayBegin = s.mayBegin || syntax == sqlscript.SQLServer && mentionsTransaction(st.SQL)
		s.endsSession = s.endsSession || st.SQL == dumpPreamble ||
			s.tool == flywayTool && verb == "SET" && schemaSetting.MatchString(st.SQL)
	}
	return nil
}

// restoration returns the statements, if any, to run before and after the
// script so that its settings are undone as its tool would undo them. Settings
// from the DSN stay.
func (s *script) restoration(syntax sqlscript.Syntax) (save, restore string) {
	switch {
	case s.tool == ternTool && syntax == sqlscript.Postgres:
		return "", "RESET ALL"
	case s.tool == flywayTool && syntax == sqlscript.MySQL:
		return "SET @zukhruf_checks = @@foreign_key_checks, @zukhruf_safe = @@sql_safe_updates",
			"SET foreign_key_checks = @zukhruf_checks, sql_safe_updates = @zukhruf_safe"
	default:
		return "", ""
	}
}

// checkForeignMarkers refuses st if a foreignDown marker precedes it. A marker
// inside a statement or its rows is only a comment or data, and is skipped.
func (s *script) checkForeignMarkers(syntax sqlscript.Syntax, st statement) error {
	if s.tool != unknownTool || len(s.foreignLines) == 0 {
		return nil
	}
	end := st.Line + strings.Count(st.SQL, "\n") + strings.Count(st.Rows, "\n")
	// On SQL Server, one batch can hold both the up and the down migration.
	if line := s.foreignLines[0]; line < st.Line || syntax == sqlscript.SQLServer && line <= end {
		return refusal("%s:%d: this comment seems to start the down section of a tool that is not supported: if it does not, reword it", s.name, line)
	}
	passed, _ := slices.BinarySearch(s.foreignLines, end+1)
	s.foreignLines = s.foreignLines[passed:]
	return nil
}

// missingValue finds a placeholder that the file's own tool would replace, and
// returns its offset.
func (s *script) missingValue(sql string) (at int, cause string) {
	switch s.tool {
	case ternTool:
		return s.values.missing(ternPlaceholder, "tern's templates", sql)
	case flywayTool:
		return s.values.missing(flywayPlaceholder, "Flyway's placeholders", sql)
	default:
		return 0, ""
	}
}
