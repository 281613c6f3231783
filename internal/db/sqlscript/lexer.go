package sqlscript

import (
	"iter"
	"strings"
)

type kind uint8

const (
	eof             kind = iota
	word                 // a keyword, a bare name or a number
	quoted               // a string or a quoted name
	symbol               // any other single byte
	delimiter            // what MySQL's DELIMITER has set, or Drizzle's breakpoint
	conditionalMark      // the /*!80000 or */ around MySQL's conditional code
	unclosed             // a quote or comment that runs to the end of the script
)

type token struct {
	kind       kind
	text       string
	start      int
	startsLine bool // no other token precedes it on its line
}

func (t token) end() int { return t.start + len(t.text) }

// is reports whether t is the given symbol, or the given keyword in any case.
func (t token) is(text string) bool {
	return len(t.text) == len(text) && t.text[0]|0x20 == text[0]|0x20 && strings.EqualFold(t.text, text)
}

func (t token) isAny(texts ...string) bool {
	for _, text := range texts {
		if t.is(text) {
			return true
		}
	}
	return false
}

// A lexer yields a script's tokens, and skips its spaces and comments. To look
// ahead, copy it.
type lexer struct {
	lexRules
	syntax Syntax
	text   string
	pos    int

	delimiter   string // empty while it is the semicolon
	midLine     bool
	between     bool // the next token starts a statement
	conditional bool // inside /*! … */
}

func newLexer(syntax Syntax, text string) lexer {
	return lexer{lexRules: rulesOf[syntax], syntax: syntax, text: text, between: true}
}

func (l *lexer) peek() token {
	ahead := *l
	return ahead.next()
}

func (l *lexer) next() token {
	for l.pos < len(l.text) {
		rest := l.text[l.pos:]
		switch rest[0] {
		case '\n':
			l.midLine = false
			fallthrough
		case ' ', '\t', '\r', '\f', '\v':
			l.pos++
			continue
		case '-', '#', '/':
			if n := l.comment(rest); n < 0 {
				return l.take(unclosed, len(rest))
			} else if n > 0 {
				l.pos += n
				continue
			}
		}
		return l.take(l.measure(rest))
	}
	return token{start: len(l.text)}
}

func (l *lexer) take(k kind, length int) token {
	if length < 0 {
		k, length = unclosed, len(l.text)-l.pos
	}
	t := token{kind: k, text: l.text[l.pos : l.pos+length], start: l.pos, startsLine: !l.midLine}
	l.pos += length
	l.midLine, l.between = true, false
	return t
}

// restOfLine returns what is left of the current line, without moving on.
func (l *lexer) restOfLine() string {
	line, _, _ := strings.Cut(l.text[l.pos:], "\n")
	return line
}

func (l *lexer) atDelimiter(s string) bool {
	return l.delimiter != "" && strings.HasPrefix(s, l.delimiter)
}

// breakpoint ends a statement in the files that Drizzle generates, with or
// without a semicolon.
const breakpoint = "--> statement-breakpoint"

// sandboxMark follows /*M! at the start of MariaDB's dumps. That comment is
// meant for the client and has no delimiter after it, so it is not treated as
// code.
const sandboxMark = `999999\-`

// comment returns the length of the comment that starts s: 0 if there is none,
// and -1 if it never ends.
func (l *lexer) comment(s string) int {
	switch {
	case l.atDelimiter(s), strings.HasPrefix(s, breakpoint):
		return 0
	case strings.HasPrefix(s, "--"):
		// To MySQL, 1--1 is a subtraction.
		if l.syntax == MySQL && !l.between && len(s) > 2 && s[2] > ' ' {
			return 0
		}
		return len(l.restOfLine())
	case s[0] == '#' && l.hashComments, l.syntax == ClickHouse && strings.HasPrefix(s, "//"):
		return len(l.restOfLine())
	case !strings.HasPrefix(s, "/*"):
		return 0
	}
	if n := l.conditionalOpener(s); n > 0 && !strings.HasPrefix(s[n:], sandboxMark) {
		return 0
	}
	depth := 1
	for i := 2; i+1 < len(s); i++ {
		switch {
		case s[i] == '*' && s[i+1] == '/':
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		case s[i] == '/' && s[i+1] == '*' && l.nestedComments:
			i++
			depth++
		}
	}
	return -1
}

func (l *lexer) conditionalOpener(s string) int {
	if l.syntax == MySQL {
		for _, opener := range []string{"/*!", "/*M!"} {
			if strings.HasPrefix(s, opener) {
				return len(opener)
			}
		}
	}
	return 0
}

// measure returns the kind and length of the token that starts s. The length is
// -1 if it never ends.
func (l *lexer) measure(s string) (kind, int) {
	switch c := s[0]; {
	case l.atDelimiter(s):
		return delimiter, len(l.delimiter)
	case c == '-' && strings.HasPrefix(s, breakpoint):
		return delimiter, len(breakpoint)
	case c == '\'', c == '"':
		return quoted, quotedLength(s, 1, c, l.backslashes && (c == '\'' || l.syntax != Postgres))
	case c == '`' && l.backticks:
		return quoted, quotedLength(s, 1, c, l.syntax == ClickHouse)
	case c == '[' && l.brackets:
		return quoted, quotedLength(s, 1, ']', false)
	case (c == 'E' || c == 'e') && l.escapeStrings && strings.HasPrefix(s[1:], "'"):
		return quoted, quotedLength(s, 2, '\'', true)
	case c == '$' && l.dollars:
		return dollarQuoted(s)
	case c == '/' && l.conditionalOpener(s) > 0:
		l.conditional = true
		return conditionalMark, len(s) - len(strings.TrimLeft(s[l.conditionalOpener(s):], "0123456789"))
	case c == '*' && l.conditional && strings.HasPrefix(s, "*/"):
		l.conditional = false
		return conditionalMark, 2
	case !isWordByte(c):
		return symbol, 1
	}
	n := 1
	for n < len(s) && isWordByte(s[n]) && !l.atDelimiter(s[n:]) {
		n++
	}
	return word, n
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
}

// quotedLength measures a quoted token whose content starts at from. A doubled
// closer is an escaped one.
func quotedLength(s string, from int, closer byte, backslashes bool) int {
	for i := from; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslashes:
			i++
		case s[i] != closer:
		case i+1 < len(s) && s[i+1] == closer:
			i++
		default:
			return i + 1
		}
	}
	return -1
}

func dollarQuoted(s string) (kind, int) {
	n := 1
	for n < len(s) && s[n] != '$' && isWordByte(s[n]) {
		n++
	}
	if n == len(s) || s[n] != '$' || '0' <= s[1] && s[1] <= '9' {
		return word, n // a parameter, such as $1
	}
	tag := s[:n+1]
	body := strings.Index(s[len(tag):], tag)
	if body < 0 {
		return unclosed, -1
	}
	return quoted, body + 2*len(tag)
}

// Words yields a statement's keywords, bare names and numbers in upper case. It
// leaves out comments and all that is quoted, but not MySQL's /*! … */.
func Words(syntax Syntax, statement string) iter.Seq[string] {
	return func(yield func(string) bool) {
		l := newLexer(syntax, statement)
		for t := l.next(); t.kind != eof; t = l.next() {
			if t.kind == word && !yield(strings.ToUpper(t.text)) {
				return
			}
		}
	}
}
