package shell

import (
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	unaryTests   = strings.Fields("-n -z -t -e -f -d -s -r -w -x -L -h -b -c -p -S")
	numericTests = map[string]string{"-eq": "==", "-ne": "!=", "-lt": "<", "-le": "<=", "-gt": ">", "-ge": ">="}
)

func isBinaryTest(operator string) bool {
	return numericTests[operator] != "" || slices.Contains([]string{"=", "==", "!=", "<", ">", "-nt", "-ot"}, operator)
}

// condition evaluates the operands of "test". It keeps its first error.
type condition struct {
	*call
	err error
}

// test is the commands "test" and "[".
func test(c *call) error {
	if last := len(c.operands) - 1; c.name == "[" {
		if last < 0 || c.operands[last] != "]" {
			return usage("missing ]")
		}
		c.operands = c.operands[:last]
	}
	t := condition{call: c}
	holds := len(c.operands) > 0 && t.or()
	if t.err != nil {
		return t.err
	} else if len(c.operands) > 0 {
		return usage(c.operands[0] + ": unknown operand")
	}
	return exitCode(oneIf(!holds))
}

func (t *condition) take(word string) bool {
	found := len(t.operands) > 0 && t.operands[0] == word
	if found {
		t.operands = t.operands[1:]
	}
	return found
}

func (t *condition) or() bool {
	holds := t.and()
	for t.take("-o") {
		holds = t.and() || holds
	}
	return holds
}

func (t *condition) and() bool {
	holds := t.primary()
	for t.take("-a") {
		holds = t.primary() && holds
	}
	return holds
}

func (t *condition) primary() bool {
	switch args := t.operands; {
	case len(args) == 0:
		t.err = usage("argument expected")
		return false
	case len(args) > 2 && isBinaryTest(args[1]):
		t.operands = args[3:]
		return t.binary(args[0], args[1], args[2])
	case len(args) > 1 && t.take("!"):
		return !t.primary()
	case len(args) > 1 && t.take("("):
		holds := t.or()
		if !t.take(")") {
			t.err = usage("closing paren expected")
		}
		return holds
	case len(args) > 1 && slices.Contains(unaryTests, args[0]):
		t.operands = args[2:]
		return t.unary(args[0], args[1])
	default:
		t.operands = args[1:]
		return args[0] != ""
	}
}

func (t *condition) unary(operator, operand string) bool {
	switch operator {
	case "-n", "-z":
		return (operand == "") == (operator == "-z")
	case "-t":
		return false
	}
	f, err := t.stat(t.ctx, operand, operator != "-L" && operator != "-h")
	link := f.Mode&fs.ModeSymlink != 0
	return err == nil && map[string]bool{
		"-e": true, "-r": true, "-w": true, "-f": f.Mode.IsRegular(), "-d": f.Mode.IsDir(), "-s": f.Size() > 0,
		"-x": f.Mode&0o111 != 0, "-L": link, "-h": link, "-c": f.Mode&fs.ModeCharDevice != 0,
	}[operator]
}

func (t *condition) binary(x, operator, y string) bool {
	switch operator {
	case "=", "==", "!=":
		return (x == y) != (operator == "!=")
	case "<":
		return x < y
	case ">":
		return x > y
	case "-ot":
		return t.binary(y, "-nt", x)
	case "-nt":
		newer, err := t.stat(t.ctx, x, true)
		older, missing := t.stat(t.ctx, y, true)
		return err == nil && missing == nil && newer.ModTime.After(older.ModTime)
	}
	n, _ := calculate(t.integer(x), numericTests[operator], t.integer(y)) // a comparison cannot fail
	return n == 1
}

func (t *condition) integer(text string) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		t.err = usage(text + ": bad number")
	}
	return n
}

// extendedTest evaluates the expression of [[ … ]].
func (s *shell) extendedTest(expr syntax.TestExpr) bool {
	t := condition{call: &call{ctx: s.ctx, Process: s.process}}
	word := func(operand syntax.TestExpr) *syntax.Word {
		w, ok := operand.(*syntax.Word)
		if !ok {
			s.unsupported(operand)
		}
		return w
	}
	switch expr := expr.(type) {
	case *syntax.Word:
		return s.text(expr) != ""
	case *syntax.ParenTest:
		return s.extendedTest(expr.X)
	case *syntax.UnaryTest:
		if expr.Op == syntax.TsNot {
			return !s.extendedTest(expr.X)
		} else if slices.Contains(unaryTests, expr.Op.String()) {
			return t.unary(expr.Op.String(), s.text(word(expr.X)))
		}
	case *syntax.BinaryTest:
		switch operator := expr.Op.String(); {
		case operator == "&&":
			return s.extendedTest(expr.X) && s.extendedTest(expr.Y)
		case operator == "||":
			return s.extendedTest(expr.X) || s.extendedTest(expr.Y)
		case operator == "=" || operator == "==" || operator == "!=":
			return s.matcher(word(expr.Y))(s.text(word(expr.X))) != (operator == "!=")
		case operator == "=~":
			return s.regexp(word(expr.Y)).MatchString(s.text(word(expr.X)))
		case isBinaryTest(operator):
			holds := t.binary(s.text(word(expr.X)), operator, s.text(word(expr.Y)))
			if t.err != nil {
				s.fatal("%v", t.err)
			}
			return holds
		}
	}
	s.unsupported(expr)
	return false
}

// regexp compiles a word in which the quoted parts match themselves.
func (s *shell) regexp(word *syntax.Word) *regexp.Regexp {
	pieces := s.expand(word.Parts, false)
	for i, p := range pieces {
		if p.kind == quoted {
			pieces[i].text = regexp.QuoteMeta(p.text)
		}
	}
	re, err := regexp.Compile(s.join(pieces))
	if err != nil {
		s.fatal("%v", err)
	}
	return re
}
