package sqlscript

import (
	"regexp"
	"strings"
)

// name returns the bare or quoted name that t is, or "".
func (t token) name() string {
	switch {
	case t.kind == word:
		return t.text
	case t.kind == quoted && (t.text[0] == '`' || t.text[0] == '"'):
		quote := t.text[:1]
		return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
	default:
		return ""
	}
}

// nextCode is like next, but skips the /*! and */ around MySQL's conditional
// code.
func (l *lexer) nextCode() token {
	t := l.next()
	for t.kind == conditionalMark {
		t = l.next()
	}
	return t
}

// connectArgument matches the rest of a \connect line that names a database and
// nothing else, as people write it and as pg_dump does for an unusual name.
var connectArgument = regexp.MustCompile(`^c(?:onnect)?\s+(?:-reuse-previous=on\s+"dbname='([^'"\\]+)'"|"([^"]+)"|(\w[\w.-]*))\s*;?\s*$`)

// takeSwitch consumes the command that t starts, if it only switches to a named
// database.
func (p *splitter) takeSwitch(t token) (s Statement, ok bool) {
	switch {
	case p.syntax == Postgres && t.is(`\`):
		line := p.restOfLine()
		if m := connectArgument.FindStringSubmatch(line); m != nil {
			s.SwitchesTo = m[1] + m[2] + m[3]
			p.pos += len(line)
		}
	case (p.syntax == MySQL || p.syntax == ClickHouse) && t.is("USE"):
		ahead := p.lexer
		name := ahead.next().name()
		// The mysql client needs no delimiter after it.
		if after := ahead.peek(); name != "" && (after.is(";") || after.kind == delimiter || after.kind == eof || after.startsLine) {
			s.SwitchesTo, p.lexer = name, ahead
		}
	}
	if s.SwitchesTo == "" {
		return Statement{}, false
	}
	s.Line, s.SQL = p.lineAt(t.start), p.text[t.start:p.pos]
	return s, true
}

// DatabaseStatement is a statement that creates, drops or alters a whole database.
type DatabaseStatement struct {
	Verb    string // CREATE, DROP or ALTER
	Name    string
	Options string // the text after the name, or "" if that has no options
}

// ParseDatabaseStatement parses statement, and reports whether it is a
// [DatabaseStatement].
func ParseDatabaseStatement(syntax Syntax, statement string) (DatabaseStatement, bool) {
	l := newLexer(syntax, statement)
	verb := l.nextCode()
	if !verb.isAny("CREATE", "DROP", "ALTER") {
		return DatabaseStatement{}, false
	}
	t := l.nextCode()
	for t.isAny("OR", "REPLACE") {
		t = l.nextCode()
	}
	if !t.is("DATABASE") && (syntax != MySQL || !t.is("SCHEMA")) {
		return DatabaseStatement{}, false
	}
	for t = l.nextCode(); t.isAny("IF", "NOT", "EXISTS"); {
		t = l.nextCode()
	}
	d := DatabaseStatement{Verb: strings.ToUpper(verb.text), Name: t.name()}
	if l.nextCode().kind != eof {
		d.Options = statement[t.end():]
	}
	return d, d.Name != ""
}

// Retarget rewrites a statement that names the database from, so that it acts
// on the session's database, whose name is to. It does not look inside strings.
func Retarget(syntax Syntax, statement, from, to string) string {
	var out strings.Builder
	copied := 0
	replace := func(start, end int, text string) {
		out.WriteString(statement[copied:start] + text)
		copied = end
	}
	mayBeTable := syntax != Postgres && namesTable(syntax, statement, from)
	l := newLexer(syntax, statement)
	for prev, t := (token{}), l.nextCode(); t.kind != eof; prev, t = t, l.nextCode() {
		switch {
		case !strings.EqualFold(t.name(), from) || prev.isAny(".", "@"):
		case syntax == Postgres:
			// Postgres names a database only as in GRANT … ON DATABASE shop.
			if prev.is("DATABASE") {
				replace(t.start, t.end(), `"`+strings.ReplaceAll(to, `"`, `""`)+`"`)
			}
		case l.peek().is("."):
			ahead := l
			dot, object, after := ahead.next(), ahead.next(), ahead.next()
			if !mayBeTable || precedesObject(prev) || after.isAny(".", "(", "FOR") || strings.EqualFold(object.name(), from) {
				replace(t.start, dot.end(), " ")
			}
		}
	}
	if copied == 0 {
		return statement
	}
	return out.String() + statement[copied:]
}

// namesTable reports whether the statement may have a table or an alias of the
// same name as the database. Only then can shop.x be a column.
func namesTable(syntax Syntax, statement, name string) bool {
	l := newLexer(syntax, statement)
	for t := l.nextCode(); t.kind != eof; t = l.nextCode() {
		if strings.EqualFold(t.name(), name) && !l.peek().is(".") {
			return true
		}
	}
	return false
}

// precedesObject reports whether the name after t cannot be a column's.
func precedesObject(t token) bool {
	return t.isAny("TABLE", "TABLES", "VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "EXISTS",
		"FROM", "JOIN", "INTO", "INSERT", "REPLACE", "UPDATE", "TRUNCATE", "REFERENCES", "CALL", "TO")
}
