package migration

import (
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A script is a file's up direction, known to hold nothing that is refused.
type script struct {
	file
	values       substitutions
	dumped       *dumpedDatabase // shared by all the scripts of a plan
	parts        []sqlscript.Script
	foreignLines []int // of the foreignDown markers that survey has yet to pass

	count           int  // of statements
	needTransaction bool // one of them means nothing outside a transaction
	mayBegin        bool // one of SQL Server's batches mentions a transaction
	endsSession     bool // its settings are not to reach the next file
	dropsTable      bool
	tableUse        tableUse
	rawLines        map[int]bool // where an INSERT starts that has bytes which are not UTF-8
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
		if err := scripts[i].survey(syntax, charset, tableUseOf); err != nil {
			return nil, err
		}
	}
	return scripts, nil
}

// A statement is one of a script's, and whether it is a marked block.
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

// statements yields them as they are to run on the test's database. One whose
// SwitchesTo is set is not for the server.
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

// Flyway restores these after each migration.
var schemaSetting = regexp.MustCompile(`(?i)^SET\s+(?:SESSION\s+)?(?:search_path|SCHEMA|ROLE)\b`)

// dumpPreamble is in all of pg_dump's output. It is written for a session of
// its own, in which no name resolves without its schema.
const dumpPreamble = "SELECT pg_catalog.set_config('search_path', '', false)"

// survey reads the script's statements, to refuse those that could be misread
// and to learn how to run the rest.
func (s *script) survey(syntax sqlscript.Syntax, charset *clientCharset, tableUseOf func(sql string) tableUse) error {
	for st, err := range s.written() {
		if err != nil {
			return err
		}
		verb := verbOf(syntax, st.SQL)
		at, cause := s.missingValue(st.SQL)
		if cause == "" {
			at, cause = s.misencoded(syntax, charset, verb, st)
		}
		if cause == "" {
			cause = s.dumped.see(syntax, st)
		}
		if cause != "" {
			return refusal("%s:%d: %s", s.name, st.lineOf(at), cause)
		}
		if err := s.passForeignMarkers(syntax, st); err != nil {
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

// restoration returns the statements, if any, that go before and after the
// script to undo the settings that its tool undoes. Those of the DSN stay.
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

// passForeignMarkers refuses st if what may be a down marker precedes it. Inside
// a statement or its rows, the same words are only a remark, or data.
func (s *script) passForeignMarkers(syntax sqlscript.Syntax, st statement) error {
	if s.tool != unknownTool || len(s.foreignLines) == 0 {
		return nil
	}
	end := st.Line + strings.Count(st.SQL, "\n") + strings.Count(st.Rows, "\n")
	// One batch of SQL Server's can hold both directions.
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
