package sqlscript

// A nesting tracks the blocks that are open in one statement, to tell a
// semicolon that ends the statement from one inside a trigger or a routine.
//
// BEGIN and END are not reserved everywhere, and END also closes a CASE
// expression. So a block closes only at an END that starts a statement.
type nesting struct {
	syntax Syntax
	first  token
	prev   token
	count  int
	parens int

	header  bool // we are after CREATE, and before the kind of object
	routine bool // the statement can have a body
	blocks  int  // how many BEGINs are open

	// These track MySQL's IF, CASE and loops, which can be a routine's body
	// without any BEGIN.
	controls  int
	cases     int
	pendingIf bool // we have seen IF; a THEN would show that it is a statement and not the function
	whens     int  // WHENs and ELSEIFs that await their THEN
}

// open reports whether a semicolon here is part of the statement.
func (b *nesting) open() bool {
	return b.blocks > 0 || b.controls > 0 || b.cases > 0 || b.syntax == Postgres && b.parens > 0
}

// observe updates b for t, the token that l has just returned.
func (b *nesting) observe(t token, l *lexer) {
	switch {
	case t.kind == conditionalMark:
		return
	case t.is("("):
		b.parens++
	case t.is(")"):
		b.parens = max(b.parens-1, 0)
	case t.is(";"):
		b.pendingIf, b.whens = false, 0
	case t.kind != word || b.parens > 0 || b.prev.is(".") || b.prev.is("@"):
	case b.count == 0:
		b.first = t
		b.header = t.is("CREATE") || b.syntax == MySQL && t.is("ALTER")
		// MariaDB runs compound statements outside routines too.
		if b.syntax == MySQL && (t.isAny("IF", "CASE", "WHILE", "LOOP", "REPEAT") || t.is("BEGIN") && l.peek().is("NOT")) {
			b.routine = true
			b.observeInRoutine(t, l)
		}
	case b.header:
		b.routine = t.isAny("TRIGGER", "FUNCTION", "PROCEDURE", "EVENT")
		b.header = !b.routine && (b.prev.is("=") || t.isAny("OR", "REPLACE", "TEMP", "TEMPORARY", "DEFINER", "AGGREGATE"))
	case b.routine:
		b.observeInRoutine(t, l)
	}
	b.prev = t
	b.count++
}

func (b *nesting) observeInRoutine(t token, l *lexer) {
	switch {
	case b.opensBlock(t):
		b.blocks++
	case b.blocks > 0:
		if t.is("END") && b.prev.isAny(";", "BEGIN", "ATOMIC") && !endsControl(l.peek()) {
			b.blocks--
		}
	case b.syntax == MySQL:
		b.observeControl(t, l)
	}
}

func (b *nesting) opensBlock(t token) bool {
	switch b.syntax {
	case Postgres:
		return t.is("ATOMIC") && b.prev.is("BEGIN")
	case SQLite:
		return t.is("BEGIN") && b.blocks == 0
	case MySQL:
		isName := b.prev.kind == symbol && !b.prev.isAny(";", ":", ")") ||
			b.prev.isAny("SELECT", "DISTINCT", "SET", "WHERE", "BY", "AND", "OR", "NOT", "BETWEEN", "ON", "INTO", "AS", "DECLARE", "IF", "WHEN", "RETURN")
		return t.is("BEGIN") && !isName
	default:
		return false
	}
}

func endsControl(afterEnd token) bool {
	return afterEnd.isAny("IF", "CASE", "WHILE", "LOOP", "REPEAT", "FOR")
}

func (b *nesting) observeControl(t token, l *lexer) {
	switch {
	case b.prev.is("END") && endsControl(t):
	case t.is("END"):
		if l.peek().isAny("IF", "WHILE", "LOOP", "REPEAT") {
			b.controls = max(b.controls-1, 0)
		} else {
			b.cases = max(b.cases-1, 0)
		}
	case t.is("CASE"):
		b.cases++
	case t.isAny("WHILE", "LOOP"), t.is("REPEAT") && !l.peek().is("("):
		b.controls++
	case t.is("IF"):
		b.pendingIf = b.pendingIf || b.whens == 0
	case t.isAny("WHEN", "ELSEIF"):
		b.whens++
	case t.is("THEN") && b.whens > 0:
		b.whens--
	case t.is("THEN") && b.pendingIf:
		b.pendingIf = false
		b.controls++
	}
}
