package shell

import (
	"cmp"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// lookup returns the value of a variable, or of a positional or special parameter.
func (s *shell) lookup(name string) (value string, set bool) {
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= len(s.params) {
		return s.params[n-1], true
	}
	switch name {
	case "0":
		return s.name, true
	case "@", "*":
		return strings.Join(s.params, s.joiner()), true
	case "#":
		return strconv.Itoa(len(s.params)), true
	case "?":
		return strconv.Itoa(s.status), true
	case "$":
		return strconv.Itoa(s.process.PID), true
	case "!":
		if s.lastJob != 0 {
			return strconv.Itoa(s.lastJob), true
		}
	case "RANDOM":
		return strconv.Itoa(rand.IntN(1 << 15)), true
	case "-":
		var letters []rune
		for letter, option := range setLetters {
			if s.options[option] {
				letters = append(letters, letter)
			}
		}
		slices.Sort(letters)
		return string(letters), true
	}
	v := s.variables[name]
	return v.value, v.set
}

// joiner is what stands between the parameters of "$*".
func (s *shell) joiner() string {
	separators := s.separators()
	return separators[:min(len(separators), 1)]
}

// parameter expands $name and all forms of ${name…}.
func (s *shell) parameter(p *syntax.ParamExp, inQuotes bool) []piece {
	if p.Param == nil || p.Excl || p.Index != nil || p.Names != 0 {
		s.unsupported(p)
	}
	name := p.Param.Value
	value, set := s.lookup(name)
	if p.Exp != nil && strings.ContainsAny(p.Exp.Op.String(), "-+=?") {
		if pieces, applies := s.fallback(p, set && (value != "" || p.Exp.Op.String()[0] != ':'), inQuotes); applies {
			return append(pieces, expansionPiece("", inQuotes))
		}
		return s.plainParameter(name, inQuotes)
	}
	switch {
	case !set && s.options["nounset"]:
		s.fatal("%s: parameter not set", name)
	case p.Length:
		value = strconv.Itoa(utf8.RuneCountInString(value))
	case p.Exp != nil:
		value = s.trim(p, value)
	case p.Repl != nil:
		value = s.replace(p.Repl, value)
	case p.Slice != nil && name != "@" && name != "*":
		value = s.substring(p.Slice, value)
	case p.Slice != nil:
		s.unsupported(p)
	default:
		return s.plainParameter(name, inQuotes)
	}
	return []piece{expansionPiece(value, inQuotes)}
}

func (s *shell) plainParameter(name string, inQuotes bool) (pieces []piece) {
	if name != "@" && (name != "*" || inQuotes) {
		value, _ := s.lookup(name)
		return []piece{expansionPiece(value, inQuotes)}
	}
	between := " "
	if name == "*" {
		between = s.joiner()
	}
	for i, param := range s.params {
		if i > 0 {
			pieces = append(pieces, piece{between, boundary})
		}
		pieces = append(pieces, expansionPiece(param, inQuotes))
	}
	return pieces
}

// fallback handles the operators -, +, = and ?. If it does not apply, the
// expansion is the parameter's value.
func (s *shell) fallback(p *syntax.ParamExp, present, inQuotes bool) (pieces []piece, applies bool) {
	switch operator := strings.TrimPrefix(p.Exp.Op.String(), ":"); {
	case present != (operator == "+"):
		return nil, operator == "+"
	case operator == "=":
		s.assign(p.Param.Value, s.text(p.Exp.Word))
		return nil, false
	case operator == "?":
		s.fatal("%s: %s", p.Param.Value, cmp.Or(s.text(p.Exp.Word), "parameter not set or null"))
	case p.Exp.Word != nil:
		pieces = s.expand(p.Exp.Word.Parts, inQuotes)
	}
	for i := range pieces {
		if pieces[i].kind == bare {
			pieces[i].kind = expanded
		}
	}
	return pieces, true
}

// trim handles the operators #, ##, % and %%.
func (s *shell) trim(p *syntax.ParamExp, value string) string {
	operator := p.Exp.Op.String()
	if !strings.ContainsAny(operator, "#%") {
		s.unsupported(p)
	}
	matches := s.matcher(p.Exp.Word)
	for n := range len(value) + 1 {
		if len(operator) == 2 {
			n = len(value) - n // the longest first
		}
		if operator[0] == '#' && matches(value[:n]) {
			return value[n:]
		} else if operator[0] == '%' && matches(value[len(value)-n:]) {
			return value[:len(value)-n]
		}
	}
	return value
}

func (s *shell) replace(r *syntax.Replace, value string) string {
	text := s.pattern(r.Orig)
	if text == "" {
		return value
	}
	re, with := regexp.MustCompile(patternRegexp(text)), s.text(r.With)
	if r.All {
		return re.ReplaceAllLiteralString(value, with)
	} else if at := re.FindStringIndex(value); at != nil {
		return value[:at[0]] + with + value[at[1]:]
	}
	return value
}

// substring handles ${name:offset:length}. Negative numbers count from the end.
func (s *shell) substring(slice *syntax.Slice, value string) string {
	position := func(expr syntax.ArithmExpr) int {
		n := int(s.arithmetic(expr))
		if n < 0 {
			n += len(value)
		}
		return min(max(n, 0), len(value))
	}
	if value = value[position(slice.Offset):]; slice.Length != nil {
		value = value[:position(slice.Length)]
	}
	return value
}
