package migration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A marker is a comment line that a migration tool obeys. The tools find them
// line by line, whatever quotes surround them, and so does this file.
type marker struct {
	meaning       meaning
	tool          tool
	noTransaction bool // in a down section, only goose's marker applies to the up section too
}

type meaning int

const (
	noMeaning meaning = iota
	up
	down
	blockBegin
	blockEnd
	substituteOn // goose's ENVSUB
	substituteOff
	unsupported
	// foreignDown may be the down marker of an unsupported tool, or an ordinary
	// comment.
	foreignDown
)

const ternSeparator = "---- create above / drop below ----"

var (
	// goose ignores every pair of dashes, so it obeys a marker that was commented
	// out.
	plusMarker   = regexp.MustCompile(`(?i)^--(?:(?: ?--)* ?\+ ?(goose)| ?\+ ?migrate\b) ?(.*?)(?: ?--)*$`)
	dbmateMarker = regexp.MustCompile(`(?i)^--\s*migrate:\s*(up|down)\b(.*)$`)
	// The no-transaction markers of tern, Atlas and sqlx.
	noTransactionMarker = regexp.MustCompile(`^(?:---- tern: disable-tx ----|--\s*atlas:txmode\s+none|--\s*no-transaction)$`)
	unsupportedMarker   = regexp.MustCompile(`(?i)^--\s*(?:atlas:(?:delimiter|checkpoint|txtar|import)\b|liquibase formatted sql|migrate:\w+$)`)
	foreignDownMarker   = regexp.MustCompile(`(?i)^(?:--|#)\W*(?:(?:\+\w+ |migration:)?downs?|down migration|migrate down|undo)\W*$`)
)

func parseMarker(line string) marker {
	if !strings.HasPrefix(line, "--") && !strings.HasPrefix(line, "#") {
		if strings.Contains(line, ternSeparator) {
			return marker{meaning: unsupported} // tern would cut the line there
		}
		return marker{}
	}
	line = strings.Join(strings.Fields(line), " ")
	if m := plusMarker.FindStringSubmatch(line); m != nil {
		owner := sqlMigrateTool
		if m[1] != "" {
			owner = gooseTool
		}
		switch strings.ToLower(m[2]) {
		case "up":
			return marker{up, owner, false}
		case "up notransaction":
			return marker{up, owner, true}
		case "down", "down notransaction":
			return marker{down, owner, false}
		case "statementbegin":
			return marker{meaning: blockBegin}
		case "statementend":
			return marker{meaning: blockEnd}
		case "no transaction":
			return marker{noMeaning, gooseTool, true}
		case "envsub on":
			return marker{meaning: substituteOn}
		case "envsub off":
			return marker{meaning: substituteOff}
		}
		return marker{meaning: unsupported}
	}
	if m := dbmateMarker.FindStringSubmatch(line); m != nil {
		if strings.EqualFold(m[1], "down") {
			return marker{down, dbmateTool, false}
		}
		return marker{up, dbmateTool, strings.Contains(m[2], "transaction:false")}
	}
	switch {
	case line == ternSeparator:
		return marker{down, ternTool, false}
	case noTransactionMarker.MatchString(line):
		return marker{noTransaction: true}
	case unsupportedMarker.MatchString(line), strings.Contains(line, "create above / drop below"):
		return marker{meaning: unsupported}
	case foreignDownMarker.MatchString(line):
		return marker{meaning: foreignDown}
	}
	return marker{}
}

// A sectioner cuts a file at its markers, and keeps the parts of the up
// migration.
type sectioner struct {
	*script
	syntax sqlscript.Syntax
	text   string

	start, startLine int     // the current part's offset, and the number of lines before it
	direction        meaning // noMeaning, up or down
	blockLine        int     // the line of the open StatementBegin, or 0
	substituting     bool    // goose would replace $NAME with an environment variable
}

// cut fills s.parts from text, and records the tool and the transaction setting
// that its markers show.
func (s *script) cut(syntax sqlscript.Syntax, text string) error {
	c := sectioner{script: s, syntax: syntax, text: text}
	offset, number := 0, 0
	for line := range strings.Lines(text) {
		number++
		trimmed := strings.TrimSpace(line)
		m := parseMarker(trimmed)
		if cause := c.obey(m, offset, offset+len(line), number); cause != "" {
			return refusal("%s:%d: %.60q %s", s.name, number, trimmed, cause)
		}
		if c.substituting && c.direction != down && !strings.HasPrefix(trimmed, "--") {
			if _, cause := s.values.missing(goosePlaceholder, "goose's variables", line); cause != "" {
				return refusal("%s:%d: %s", s.name, number, cause)
			}
		}
		offset += len(line)
	}
	if c.blockLine > 0 {
		return refusal("%s:%d: StatementBegin has no StatementEnd", s.name, c.blockLine)
	}
	c.endPart(len(text), len(text), number)
	return nil
}

// obey acts on the marker m, which is on line number, between the offsets start
// and end. It returns the reason to refuse the marker, or "".
func (c *sectioner) obey(m marker, start, end, number int) (cause string) {
	if m.noTransaction && (c.direction != down || m.meaning == up || m.tool == gooseTool) {
		c.noTransaction = true
	}
	switch m.meaning {
	case noMeaning:
		return ""
	case substituteOn, substituteOff:
		c.substituting = m.meaning == substituteOn
		return ""
	case foreignDown:
		c.foreignLines = append(c.foreignLines, number)
		return ""
	case unsupported:
		return "is not supported"
	case blockEnd:
		if c.blockLine == 0 {
			return "has no StatementBegin"
		}
	default:
		if c.blockLine > 0 {
			return fmt.Sprintf("is inside the statement block that starts at line %d", c.blockLine)
		}
	}
	c.endPart(start, end, number)
	c.blockLine = 0
	switch m.meaning {
	case blockBegin:
		c.blockLine = number
	case up, down:
		if c.direction == noMeaning && m.tool != ternTool && slices.ContainsFunc(c.parts, hasStatements) {
			return "follows statements that are in no up section"
		}
		c.direction, c.tool = m.meaning, m.tool
	}
	return ""
}

func (c *sectioner) endPart(end, next, nextLine int) {
	if c.direction != down {
		part := sqlscript.Script{Syntax: c.syntax, Text: c.text[c.start:end], Offset: c.startLine, Switches: true}
		if c.blockLine > 0 {
			part.Form = sqlscript.Whole
		} else if c.tool == gooseTool || c.tool == sqlMigrateTool {
			part.Form = sqlscript.Semicolons
		}
		c.parts = append(c.parts, part)
	}
	c.start, c.startLine = next, nextLine
}

func hasStatements(part sqlscript.Script) bool {
	for range part.Statements() {
		return true
	}
	return false
}
