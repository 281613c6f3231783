package sqlscript

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
)

// Form is how a script's statements end.
type Form int

const (
	// Client splits the script as the database's own client does.
	Client Form = iota
	// Semicolons is like Client, but on SQL Server a semicolon at the end of a
	// line also ends a batch, as it does in goose and sql-migrate.
	Semicolons
	// Whole does not split the script: it is sent in one piece.
	Whole
)

// Script is SQL text, or a part of a file of it.
type Script struct {
	Syntax Syntax
	Text   string
	Form   Form
	Offset int // how many lines precede Text in its file

	// Switches makes a plain USE or \connect a statement with SwitchesTo set, on
	// Postgres, MySQL and ClickHouse. It does not apply to the form Whole.
	Switches bool
}

// Statements yields the script's statements, and ends at the first error, which
// is an [*Error]. A statement that switches database is an error, unless
// s.Switches allows it.
func (s Script) Statements() iter.Seq2[Statement, error] {
	return func(yield func(Statement, error) bool) {
		p := splitter{lexer: newLexer(s.Syntax, s.Text), form: s.Form, switches: s.Switches && s.Form != Whole, line: s.Offset + 1}
		next := p.statement
		if s.Form == Whole {
			next = p.whole
		}
		for {
			statement, err := next()
			if err != nil {
				yield(Statement{}, err)
				return
			}
			if statement.SQL == "" {
				return
			}
			for range max(p.repeat, 1) {
				if !yield(statement, nil) {
					return
				}
			}
		}
	}
}

type splitter struct {
	lexer
	form     Form
	switches bool
	start    int // the offset of the last statement
	repeat   int // the count after the last batch's GO

	line, counted int // lineAt's position: the offset counted is on this line
}

// lineAt returns the line of an offset. Offsets must not decrease from call to
// call.
func (p *splitter) lineAt(offset int) int {
	p.line += strings.Count(p.text[p.counted:offset], "\n")
	p.counted = offset
	return p.line
}

func (p *splitter) refuse(at token, format string, args ...any) error {
	return &Error{Line: p.lineAt(at.start), Cause: fmt.Sprintf(format, args...)}
}

// statement returns the next statement, or an empty one at the script's end.
func (p *splitter) statement() (Statement, error) {
	var s Statement
	var end int
	blocks := nesting{syntax: p.syntax}
	p.between = true
	for {
		t := p.next()
		started := end > 0
		if p.switches && !started {
			if s, ok := p.takeSwitch(t); ok {
				return s, nil
			}
		}
		act, err := p.classify(t, &blocks, started)
		if err != nil {
			return Statement{}, err
		}
		if act == keep {
			if !started {
				p.start, s.Line = t.start, p.lineAt(t.start)
			}
			s.Copy = s.Copy || t.is("STDIN") && blocks.prev.is("FROM") && blocks.first.is("COPY") && blocks.parens == 0 && p.syntax == Postgres
			blocks.observe(t, &p.lexer)
			end = t.end()
			continue
		}
		if !started {
			if t.kind == eof {
				return Statement{}, nil
			}
			p.between = true
			continue
		}
		s.SQL = p.text[p.start:end]
		if p.syntax == SQLServer && t.is(";") {
			s.SQL = p.text[p.start:t.end()] // MERGE needs its semicolon
		}
		if blocks.first.is("SET") {
			p.followEscaping(s.SQL)
		}
		if s.Copy {
			s.Rows, err = p.copyRows(t)
		}
		return s, err
	}
}

type action int

const (
	keep action = iota // the token is part of the statement
	cut                // the token ends the statement, if one has started
)

// classify says whether t belongs to the current statement or ends it.
func (p *splitter) classify(t token, blocks *nesting, started bool) (action, error) {
	p.repeat = 0
	switch {
	case t.kind == unclosed:
		return cut, p.refuse(t, "%s is never closed", describeUnclosed(t.text))
	case t.kind == eof && p.syntax == MySQL && p.conditional:
		return cut, &Error{Line: p.line, Cause: "a /*! comment is never closed"}
	case t.kind == eof, t.kind == delimiter:
		return cut, nil
	case t.is(";") && p.syntax == SQLServer:
		if next := p.peek(); !started || p.form == Semicolons && (next.startsLine || next.kind == eof) {
			return cut, nil
		}
		return keep, nil
	case t.is(";"):
		if started && (p.delimiter != "" || p.conditional || blocks.open()) {
			return keep, nil
		}
		return cut, nil
	case t.is("USE") && p.switchesDatabase(blocks):
		return cut, p.refuseSwitch(t, "USE")
	}
	return p.clientCommand(t, started)
}

func (p *splitter) switchesDatabase(blocks *nesting) bool {
	if p.syntax == SQLServer {
		// USE can come anywhere, because a batch needs no semicolons. The word is
		// reserved, and otherwise appears only in OPTION (USE HINT …).
		return blocks.parens == 0 && !blocks.prev.isAny("@", "#", ".")
	}
	return blocks.count == 0 || blocks.prev.is(";")
}

func (p *splitter) refuseSwitch(at token, command string) error {
	return p.refuse(at, "%s switches database, so what follows would escape the test's database: remove it", command)
}

func describeUnclosed(text string) string {
	switch text[0] {
	case '/':
		return "a /* comment"
	case '$':
		return "a dollar-quoted string"
	case 'E', 'e', '\'':
		return "a string"
	default:
		return "the quote " + text[:1]
	}
}

var (
	conformingStrings = regexp.MustCompile(`(?i)^SET\s+(?:\w+\s+)?standard_conforming_strings\W+(?:TO\W+)?(off|false)?`)
	sqlMode           = regexp.MustCompile(`(?i)[\s.,](?:@@)?sql_mode\s*:?=(.*NO_BACKSLASH_ESCAPES)?`)
)

// followEscaping updates the lexer for a SET statement that changes what a
// backslash means.
func (p *splitter) followEscaping(set string) {
	switch p.syntax {
	case Postgres:
		if m := conformingStrings.FindStringSubmatch(set); m != nil {
			p.backslashes = m[1] != ""
		}
	case MySQL:
		if m := sqlMode.FindStringSubmatch(set); m != nil {
			p.backslashes = m[1] == ""
		}
	}
}

// copyRows reads the lines after a COPY statement, up to \. or the script's end.
func (p *splitter) copyRows(semicolon token) (string, error) {
	rest := p.restOfLine()
	if after := newLexer(p.syntax, rest); after.next().kind != eof {
		return "", p.refuse(semicolon, "the rows of COPY … FROM stdin must start on the next line")
	}
	start := min(p.pos+len(rest)+1, len(p.text))
	p.pos, p.midLine = start, false
	for line := range strings.Lines(p.text[start:]) {
		p.pos += len(line)
		if strings.TrimRight(line, " \t\r\n") == `\.` {
			return p.text[start : p.pos-len(line)], nil
		}
	}
	return p.text[start:], nil
}

// whole returns the rest of the script as one statement. It still splits the
// text, so that it refuses the same things as the other forms.
func (p *splitter) whole() (Statement, error) {
	var all Statement
	for {
		s, err := p.statement()
		switch {
		case err != nil:
			return Statement{}, err
		case s.Copy:
			return Statement{}, &Error{Line: s.Line, Cause: "COPY … FROM stdin cannot be inside a statement block"}
		case s.SQL == "":
			return all, nil
		case all.SQL == "":
			all = Statement{Line: s.Line, SQL: strings.TrimRight(p.text[p.start:], " \t\r\n")}
		}
	}
}
