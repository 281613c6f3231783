package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// arithmetic evaluates the expression of $((…)), which is nil if it is empty.
func (s *shell) arithmetic(expr syntax.ArithmExpr) int64 {
	switch expr := expr.(type) {
	case nil:
	case *syntax.Word:
		return s.operand(s.text(expr))
	case *syntax.ParenArithm:
		return s.arithmetic(expr.X)
	case *syntax.UnaryArithm:
		return s.unaryArithmetic(expr)
	case *syntax.BinaryArithm:
		return s.binaryArithmetic(expr)
	default:
		s.unsupported(expr)
	}
	return 0
}

// operand evaluates a number, a variable's name, or an expression that an expansion gave.
func (s *shell) operand(text string) (n int64) {
	text = strings.TrimSpace(text)
	n, err := strconv.ParseInt(text, 0, 64)
	if err == nil || text == "" {
		return n
	}
	s.nested(func() {
		if syntax.ValidName(text) {
			value, _ := s.lookup(text)
			n = s.operand(value)
			return
		}
		expr, err := syntax.NewParser().Arithmetic(strings.NewReader(text[:min(len(text), maxScript)]))
		if _, isWord := expr.(*syntax.Word); err != nil || isWord {
			s.fatal("arithmetic syntax error")
		}
		n = s.arithmetic(expr)
	})
	return n
}

func (s *shell) store(target syntax.ArithmExpr, n int64) int64 {
	word, ok := target.(*syntax.Word)
	if !ok || !syntax.ValidName(word.Lit()) {
		s.fatal("arithmetic syntax error")
	}
	s.assign(word.Lit(), strconv.FormatInt(n, 10))
	return n
}

func (s *shell) unaryArithmetic(expr *syntax.UnaryArithm) int64 {
	x := s.arithmetic(expr.X)
	switch operator := expr.Op.String(); operator {
	case "!":
		return int64(oneIf(x == 0))
	case "~":
		return ^x
	case "+", "-":
		return s.calculate(0, operator, x)
	default: // ++ or --
		if stored := s.store(expr.X, s.calculate(x, operator[:1], 1)); !expr.Post {
			return stored
		}
		return x
	}
}

func (s *shell) binaryArithmetic(expr *syntax.BinaryArithm) int64 {
	operator := expr.Op.String()
	if operator == "=" {
		return s.store(expr.X, s.arithmetic(expr.Y))
	}
	x := s.arithmetic(expr.X)
	switch operator {
	case "&&":
		return int64(oneIf(x != 0 && s.arithmetic(expr.Y) != 0))
	case "||":
		return int64(oneIf(x != 0 || s.arithmetic(expr.Y) != 0))
	case "?":
		choices := expr.Y.(*syntax.BinaryArithm) // the parser requires the colon
		if x != 0 {
			return s.arithmetic(choices.X)
		}
		return s.arithmetic(choices.Y)
	case "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=":
		return s.store(expr.X, s.calculate(x, strings.TrimSuffix(operator, "="), s.arithmetic(expr.Y)))
	}
	return s.calculate(x, operator, s.arithmetic(expr.Y))
}

func (s *shell) calculate(x int64, operator string, y int64) int64 {
	n, err := calculate(x, operator, y)
	if err != nil {
		s.fatal("%v", err)
	}
	return n
}

func calculate(x int64, operator string, y int64) (int64, error) {
	if holds, ok := map[string]bool{"==": x == y, "!=": x != y, "<": x < y, "<=": x <= y, ">": x > y, ">=": x >= y}[operator]; ok {
		return int64(oneIf(holds)), nil
	}
	if n, ok := map[string]int64{"+": x + y, "-": x - y, "*": x * y, "&": x & y, "|": x | y, "^": x ^ y, "<<": x << (y & 63), ">>": x >> (y & 63), ",": y}[operator]; ok {
		return n, nil
	}
	switch {
	case operator != "/" && operator != "%":
		return 0, notSupported("the operator " + operator)
	case y == 0:
		return 0, usage("divide by zero")
	case operator == "/":
		return x / y, nil
	}
	return x % y, nil
}
