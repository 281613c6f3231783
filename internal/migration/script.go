package migration

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
)

// A script is a file's up direction, known to hold nothing that is refused.
type script struct {
	file
	parts        []sqlscript.Script
	foreignLines []int // of the foreignDown markers that survey has yet to pass

	count           int  // of statements
	needTransaction bool // one of them means nothing outside a transaction
	mayBegin        bool // one of SQL Server's batches mentions a transaction
	endsSession     bool // its settings are not to reach the next file
}

// decode returns a file's text as a file with no byte-order mark and Unix line
// ends would have it. In a file that has such line ends already, a carriage
// return is data. So are bytes that are not UTF-8: dumps hold them.
func decode(content string) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), content)
	switch lines := strings.Count(text, "\n"); {
	case lines == 0:
		text = strings.ReplaceAll(text, "\r", "\n")
	case lines == strings.Count(text, "\r\n"):
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text, err
}

// scripts parses a step's files, so that a refusal comes before any statement runs.
func (s step) scripts(syntax sqlscript.Syntax) ([]script, error) {
	scripts := make([]script, len(s.files))
	tern := false
	for i, f := range s.files {
		scripts[i].file = f
		text, err := decode(f.content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		if err := scripts[i].cut(syntax, text); err != nil {
			return nil, err
		}
		tern = tern || scripts[i].tool == ternTool
	}
	for i := range scripts {
		// A migration of tern's that cannot be undone has no marker.
		if tern && scripts[i].tool == unknownTool {
			scripts[i].tool = ternTool
		}
		if err := scripts[i].survey(syntax); err != nil {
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

func (s *script) statements() iter.Seq2[statement, error] {
	return func(yield func(statement, error) bool) {
		for _, part := range s.parts {
			for st, err := range part.Statements() {
				if refused, ok := errors.AsType[*sqlscript.Error](err); ok {
					err = refusal("%s:%d: %s", s.name, refused.Line, refused.Cause)
				}
				if !yield(statement{st, part.Form == sqlscript.Whole}, err) || err != nil {
					return
				}
			}
		}
	}
}

var (
	placeholder = regexp.MustCompile(`\$\{[\w:.-]+\}`)
	// Flyway restores these after each migration.
	schemaSetting = regexp.MustCompile(`(?i)^SET\s+(?:SESSION\s+)?(?:search_path|SCHEMA|ROLE)\b`)
)

// dumpPreamble is in all of pg_dump's output. It is written for a session of
// its own, in which no name resolves without its schema.
const dumpPreamble = "SELECT pg_catalog.set_config('search_path', '', false)"

func (s *script) survey(syntax sqlscript.Syntax) error {
	for st, err := range s.statements() {
		if err != nil {
			return err
		}
		if at, cause := s.misreading(syntax, st.SQL); cause != "" {
			return refusal("%s:%d: %s", s.name, st.Line+strings.Count(st.SQL[:at], "\n"), cause)
		}
		if err := s.passForeignMarkers(syntax, st); err != nil {
			return err
		}
		s.count++
		verb := verbOf(syntax, st.SQL)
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

// misreading finds what would reach the database with another meaning than the
// file's own tool gives it, and returns its offset.
func (s *script) misreading(syntax sqlscript.Syntax, sql string) (at int, cause string) {
	if at := strings.Index(sql, "{{"); at >= 0 && s.tool == ternTool {
		return at, "tern's {{ templates }} are not supported"
	}
	if s.tool == flywayTool {
		if span := placeholder.FindStringIndex(sql); span != nil {
			return span[0], fmt.Sprintf("Flyway's placeholders, such as %.40s, are not supported", sql[span[0]:span[1]])
		}
	}
	if syntax == sqlscript.MySQL || syntax == sqlscript.ClickHouse {
		return 0, "" // their strings can hold any bytes
	}
	if at := strings.IndexByte(sql, 0); at >= 0 {
		return at, "there is a NUL byte: save the file as UTF-8, or as UTF-16 with a byte-order mark"
	}
	// Postgres checks the encoding itself, and a dump can name another one.
	if syntax != sqlscript.Postgres && !utf8.ValidString(sql) {
		for at, r := range sql {
			if r == utf8.RuneError {
				return at, "the text is not UTF-8: save the file as UTF-8, or as UTF-16 with a byte-order mark"
			}
		}
	}
	return 0, ""
}
