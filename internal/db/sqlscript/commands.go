package sqlscript

import (
	"regexp"
	"strconv"
	"strings"
)

// Limits that keep the work linear in the script's size.
const (
	maxDelimiter = 16
	maxRepeat    = 100_000
)

// clientCommand obeys or refuses t if it starts a line that is meant for the
// database's command-line client, and not for the server.
func (p *splitter) clientCommand(t token, started bool) (action, error) {
	switch p.syntax {
	case Postgres:
		if t.is(`\`) {
			return cut, p.psqlCommand(t, started)
		}
	case MySQL:
		switch {
		case t.is("DELIMITER") && !started:
			return cut, p.setDelimiter(t)
		case t.is(`\`) && strings.HasPrefix(p.text[p.pos:], "u"):
			return cut, p.refuseSwitch(t, `\u`)
		case t.is("CONNECT") && !started:
			return cut, p.refuseSwitch(t, "CONNECT")
		case t.is(`\`) && !strings.HasPrefix(p.text[p.pos:], "N"), !started && t.isAny("SOURCE", "SYSTEM"):
			return cut, p.refuseCommand(t, "mysql")
		}
	case SQLServer:
		switch {
		case !t.startsLine:
		case t.is("GO"):
			return p.endBatch(t)
		case t.is(":") && !strings.HasPrefix(p.text[p.pos:], ":"), t.is("!") && strings.HasPrefix(p.text[p.pos:], "!"):
			return cut, p.refuseCommand(t, "sqlcmd")
		}
	case SQLite, DuckDB:
		if t.is(".") && !started {
			return cut, p.refuseCommand(t, "the database's shell")
		}
	}
	return keep, nil
}

func (p *splitter) command(t token) string {
	name, _, _ := strings.Cut(t.text+p.restOfLine(), " ")
	return strings.TrimSpace(name)
}

func (p *splitter) refuseCommand(t token, client string) error {
	return p.refuse(t, "%.40s is a command of %s, and not SQL", p.command(t), client)
}

// harmless matches the psql commands that change nothing in the database.
var harmless = regexp.MustCompile(`^(restrict|unrestrict|echo|timing|set\s+(ON_ERROR_STOP|QUIET|ECHO|VERBOSITY))(\s[^\\]*)?$`)

func (p *splitter) psqlCommand(t token, started bool) error {
	if name := p.command(t); name == `\c` || name == `\connect` {
		return p.refuseSwitch(t, name)
	}
	line := p.restOfLine()
	if started || !harmless.MatchString(line) {
		return p.refuseCommand(t, "psql")
	}
	p.pos += len(line)
	return nil
}

func (p *splitter) setDelimiter(t token) error {
	line := p.restOfLine()
	fields := append(strings.Fields(line), "")
	next := strings.Trim(fields[0], "'\"`")
	if next == "" || len(next) > maxDelimiter {
		return p.refuse(t, "DELIMITER needs a delimiter of 1 to %d bytes", maxDelimiter)
	}
	// Statements after it on the line would be lost.
	if after := newLexer(p.syntax, strings.Join(fields[1:], " ")); after.next().kind != eof {
		return p.refuse(t, "DELIMITER must be on a line of its own")
	}
	if next == ";" {
		next = ""
	}
	p.delimiter = next
	p.pos += len(line)
	return nil
}

var afterGo = regexp.MustCompile(`^(?:\s+(\d+))?\s*;?\s*(?:--.*|/\*[^*]*\*/\s*)?$`)

func (p *splitter) endBatch(t token) (action, error) {
	line := p.restOfLine()
	m := afterGo.FindStringSubmatch(line)
	if m == nil {
		return keep, nil // a column named go
	}
	if m[1] != "" {
		count, err := strconv.Atoi(m[1])
		if err != nil || count < 1 || count > maxRepeat {
			return cut, p.refuse(t, "the count after GO must be from 1 to %d", maxRepeat)
		}
		p.repeat = count
	}
	p.pos += len(line)
	return cut, nil
}
