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
func (n *nesting) open() bool {
	return n.blocks > 0 || n.controls > 0 || n.cases > 0 || n.syntax == Postgres && n.parens > 0
}

// observe updates n for t, the token that l has just returned.
func (n *nesting) observe(t token, l *lexer) {
	switch {
	case t.kind == conditionalMark:
		return
	case t.is("("):
		n.parens++
	case t.is(")"):
		n.parens = max(n.parens-1, 0)
	case t.is(";"):
		n.pendingIf, n.whens = false, 0
	case t.kind != word || n.parens > 0 || n.prev.is(".") || n.prev.is("@"):
	case n.count == 0:
		n.first = t
		n.header = t.is("CREATE") || n.syntax == MySQL && t.is("ALTER")
		// MariaDB runs compound statements outside routines too.
		if n.syntax == MySQL && (t.isAny("IF", "CASE", "WHILE", "LOOP", "REPEAT") || t.is("BEGIN") && l.peek().is("NOT")) {
			n.routine = true
			n.observeInRoutine(t, l)
		}
	case n.header:
		n.routine = t.isAny("TRIGGER", "FUNCTION", "PROCEDURE", "EVENT")
		n.header = !n.routine && (n.prev.is("=") || t.isAny("OR", "REPLACE", "TEMP", "TEMPORARY", "DEFINER", "AGGREGATE"))
	case n.routine:
		n.observeInRoutine(t, l)
	}
	n.prev = t
	n.count++
}

func (n *nesting) observeInRoutine(t token, l *lexer) {
	switch {
	case n.opensBlock(t):
		n.blocks++
	case n.blocks > 0:
		if t.is("END") && n.prev.isAny(";", "BEGIN", "ATOMIC") && !endsControl(l.peek()) {
			n.blocks--
		}
	case n.syntax == MySQL:
		n.observeControl(t, l)
	}
}

func (n *nesting) opensBlock(t token) bool {
	switch n.syntax {
	case Postgres:
		return t.is("ATOMIC") && n.prev.is("BEGIN")
	case SQLite:
		return t.is("BEGIN") && n.blocks == 0
	case MySQL:
		isName := n.prev.kind == symbol && !n.prev.isAny(";", ":", ")") ||
			n.prev.isAny("SELECT", "DISTINCT", "SET", "WHERE", "BY", "AND", "OR", "NOT", "BETWEEN", "ON", "INTO", "AS", "DECLARE", "IF", "WHEN", "RETURN")
		return t.is("BEGIN") && !isName
	default:
		return false
	}
}

func endsControl(afterEnd token) bool {
	return afterEnd.isAny("IF", "CASE", "WHILE", "LOOP", "REPEAT", "FOR")
}

func (n *nesting) observeControl(t token, l *lexer) {
	switch {
	case n.prev.is("END") && endsControl(t):
	case t.is("END"):
		if l.peek().isAny("IF", "WHILE", "LOOP", "REPEAT") {
			n.controls = max(n.controls-1, 0)
		} else {
			n.cases = max(n.cases-1, 0)
		}
	case t.is("CASE"):
		n.cases++
	case t.isAny("WHILE", "LOOP"), t.is("REPEAT") && !l.peek().is("("):
		n.controls++
	case t.is("IF"):
		n.pendingIf = n.pendingIf || n.whens == 0
	case t.isAny("WHEN", "ELSEIF"):
		n.whens++
	case t.is("THEN") && n.whens > 0:
		n.whens--
	case t.is("THEN") && n.pendingIf:
		n.pendingIf = false
		n.controls++
	}
}
