package shell

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var regexpToken = regexp.MustCompile(`(?s)\[\^?\]?(?:\[:[a-z]+:\]|[^]])*\]|\\.|.`)

// goRegexp rewrites a basic or an extended POSIX expression in Go's syntax.
func goRegexp(expr string, extended bool) string {
	return regexpToken.ReplaceAllStringFunc(expr, func(token string) string {
		const operators = "(){}|+?" // in a basic expression, only with a backslash
		switch {
		case token[0] == '[':
			return strings.ReplaceAll(token, `\`, `\\`)
		case token == `\<` || token == `\>`:
			return `\b`
		case !extended && len(token) == 1 && strings.Contains(operators, token):
			return `\` + token
		case !extended && token[0] == '\\' && len(token) == 2 && strings.Contains(operators, token[1:]):
			return token[1:]
		}
		return token
	})
}

func compileRegexp(expr string, ignoreCase bool) (*regexp.Regexp, error) {
	if ignoreCase {
		expr = "(?i)" + expr
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, usage(err.Error())
	}
	re.Longest()
	return re, nil
}

// scripts returns the values of -e or, with none, takes the first operand.
func (c *call) scripts() ([]string, error) {
	if c.has("e") {
		return c.options['e'], nil
	} else if len(c.operands) == 0 {
		return nil, errOperands
	}
	first := c.operands[:1]
	c.operands = c.operands[1:]
	return first, nil
}

func (c *call) grepRegexp() (*regexp.Regexp, error) {
	scripts, err := c.scripts()
	if err != nil {
		return nil, err
	}
	var choices []string
	for expr := range strings.SplitSeq(strings.Join(scripts, "\n"), "\n") {
		if c.has("F") {
			choices = append(choices, regexp.QuoteMeta(expr))
		} else {
			choices = append(choices, goRegexp(expr, c.has("E")))
		}
	}
	expr := "(?:" + strings.Join(choices, "|") + ")"
	if c.has("x") {
		expr = "^" + expr + "$"
	} else if c.has("w") {
		expr = `\b` + expr + `\b`
	}
	return compileRegexp(expr, c.has("i"))
}

func grep(c *call) error {
	re, err := c.grepRegexp()
	if err != nil {
		return err
	} else if c.has("s") {
		c.Stderr = io.Discard
	}
	found := false
	err = c.eachInput(func(name string, input io.Reader) error {
		count, err := c.grepInput(re, name, input)
		found = found || count > 0
		return err
	})
	if err != nil {
		return err
	} else if c.failed && (!found || !c.has("q")) {
		return exitCode(2)
	}
	return exitCode(oneIf(!found))
}

func (c *call) grepInput(re *regexp.Regexp, name string, input io.Reader) (count int, err error) {
	var title string
	if len(c.operands) > 1 && !c.has("h") || c.has("H") {
		title = name + ":"
	}
	position := 0
	err = scanLines(input, func(line string) (err error) {
		position++
		if line = strings.TrimSuffix(line, "\n"); re.MatchString(line) == c.has("v") {
			return nil
		}
		count++
		prefix, shown := title, []string{line}
		switch {
		case c.has("q"):
			return errEnough
		case c.has("l"):
			return cmp.Or(c.println(name), errEnough)
		case c.has("c"):
			return nil
		case c.has("o"):
			shown = slices.DeleteFunc(re.FindAllString(line, -1), func(match string) bool { return match == "" })
		}
		if c.has("n") {
			prefix += strconv.Itoa(position) + ":"
		}
		for _, text := range shown {
			err = cmp.Or(err, c.println(prefix+text))
		}
		return err
	})
	if err == nil && c.has("c") && !c.has("ql") {
		err = c.println(title + strconv.Itoa(count))
	}
	return count, err
}

var (
	awkProgram = regexp.MustCompile(`^\s*(?:/((?:\\.|[^/])*)/)?\s*(?:\{\s*print\b([^{};]*);?\s*\})?\s*$`)
	awkTerm    = regexp.MustCompile(`\$\d+|\$?NF|NR|"[^"]*"|,`)
)

// awk runs only programs of the form /pattern/ {print …}, which pick columns.
func awk(c *call) error {
	scripts, err := c.scripts()
	if err != nil {
		return err
	}
	program := awkProgram.FindStringSubmatch(scripts[0])
	separator, _ := interpretEscapes(c.value('F', " "), false)
	if program == nil || strings.TrimSpace(awkTerm.ReplaceAllString(program[2], "")) != "" || len(separator) != 1 {
		return notSupported("anything but /pattern/ {print …} with a separator of one character")
	}
	re, err := compileRegexp(goRegexp(program[1], true), false)
	if err != nil {
		return err
	}
	position := 0
	return c.eachLine(func(line string) error {
		if position++; !re.MatchString(line) {
			return nil
		}
		fields := append([]string{line}, strings.Fields(line)...)
		if separator != " " {
			fields = append(fields[:1], strings.Split(line, separator)...)
		}
		values := map[string]string{",": " ", "NR": strconv.Itoa(position), "NF": strconv.Itoa(len(fields) - 1), "$NF": fields[len(fields)-1]}
		for i, field := range fields {
			values[fmt.Sprint("$", i)] = field
		}
		var out strings.Builder
		for _, term := range awkTerm.FindAllString(cmp.Or(strings.TrimSpace(program[2]), "$0"), -1) {
			if term[0] == '"' {
				values[term], _ = interpretEscapes(term[1:len(term)-1], false)
			}
			out.WriteString(values[term])
		}
		return c.println(out.String())
	})
}
