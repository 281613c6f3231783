package sqlscript

import (
	"strings"
	"unicode/utf8"
)

// InvalidUTF8 returns the offset of the first byte of a statement that is not
// UTF-8, or -1. On MySQL it skips comments, and strings that name their own
// character set, as _binary '…' does.
func InvalidUTF8(syntax Syntax, statement string) int {
	if at := firstInvalid(statement); at < 0 || syntax != MySQL {
		return at
	}
	l := newLexer(syntax, statement)
	for prev, t := (token{}), l.next(); t.kind != eof; prev, t = t, l.next() {
		introduced := t.kind == quoted && prev.kind == word && prev.text[0] == '_' && !strings.HasPrefix(strings.ToLower(prev.text), "_utf8")
		if at := firstInvalid(t.text); at >= 0 && !introduced {
			return t.start + at
		}
	}
	return -1
}

func firstInvalid(text string) int {
	if utf8.ValidString(text) {
		return -1
	}
	for at, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)) {
			return at
		}
	}
	return -1
}
