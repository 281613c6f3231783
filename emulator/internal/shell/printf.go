package shell

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

var echoOptions = regexp.MustCompile(`^-[neE]+$`)

func echo(c *call) error {
	var options string
	for len(c.operands) > 0 && echoOptions.MatchString(c.operands[0]) {
		options, c.operands = options+c.operands[0], c.operands[1:]
	}
	text, stopped := strings.Join(c.operands, " "), false
	if strings.Contains(options, "e") {
		text, stopped = interpretEscapes(text, true)
	}
	if !stopped && !strings.Contains(options, "n") {
		text += "\n"
	}
	_, err := io.WriteString(c.Stdout, text)
	return err
}

var (
	formatEscape = regexp.MustCompile(`\\([0-7]{1,3}|x[[:xdigit:]]{1,2}|[abcefnrtv\\'"])`)
	echoEscape   = regexp.MustCompile(`\\(0?[0-7]{1,3}|x[[:xdigit:]]{1,2}|[abcefnrtv\\])`)
)

// interpretEscapes replaces backslash escapes. In echo's style, an octal number
// may have a further leading zero. stopped is true if \c ended the text.
func interpretEscapes(text string, echoStyle bool) (out string, stopped bool) {
	escape := formatEscape
	if echoStyle {
		escape = echoEscape
	}
	var b strings.Builder
	for at := escape.FindStringIndex(text); at != nil; at = escape.FindStringIndex(text) {
		b.WriteString(text[:at[0]])
		code := text[at[0]+1 : at[1]]
		text = text[at[1]:]
		if code == "c" {
			return b.String(), true
		} else if i := strings.Index(`abefnrtv\'"`, code); i >= 0 {
			b.WriteByte("\a\b\x1b\f\n\r\t\v\\'\""[i])
		} else {
			n, _ := strconv.ParseUint("0"+code, 0, 16) // the expression lets only numbers through
			b.WriteByte(byte(n))
		}
	}
	return b.String() + text, false
}

var conversion = regexp.MustCompile(`%([-+ #0]*\d{0,6}(?:\.\d{0,6})?)l*(.?)`)

func printf(c *call) error {
	if len(c.operands) > 0 && c.operands[0] == "--" {
		c.operands = c.operands[1:]
	}
	if len(c.operands) == 0 {
		return errOperands
	}
	format, args := c.operands[0], c.operands[1:]
	for {
		text, rest, err := c.format(format, args)
		if _, writeErr := io.WriteString(c.Stdout, text); err != nil || writeErr != nil || len(rest) == 0 || len(rest) == len(args) {
			return cmp.Or(err, writeErr)
		}
		args = rest
	}
}

// format goes through a format once, and returns the arguments that are left.
func (c *call) format(format string, args []string) (text string, rest []string, err error) {
	for {
		at := conversion.FindStringSubmatchIndex(format)
		if at == nil {
			literal, _ := interpretEscapes(format, false)
			return text + literal, args, nil
		}
		literal, _ := interpretEscapes(format[:at[0]], false)
		flags, verb, arg := format[at[2]:at[3]], format[at[4]:at[5]], ""
		if text, format = text+literal, format[at[1]:]; verb == "%" {
			text += "%"
			continue
		} else if len(args) > 0 {
			arg, args = args[0], args[1:]
		}
		value, goVerb := c.convert(verb, arg)
		if goVerb == "" {
			return text, nil, notSupported("the format %" + flags + verb)
		}
		text += fmt.Sprintf("%"+flags+goVerb, value)
	}
}

// convert returns an argument of printf as a value for one of Go's verbs.
func (c *call) convert(verb, arg string) (value any, goVerb string) {
	var err error
	switch verb {
	case "s":
		return arg, "s"
	case "b":
		value, _ = interpretEscapes(arg, true)
		return value, "s"
	case "c":
		return arg[:min(len(arg), 1)], "s"
	case "d", "i", "u", "o", "x", "X":
		goVerb = strings.NewReplacer("i", "d", "u", "d").Replace(verb)
		if len(arg) > 1 && (arg[0] == '\'' || arg[0] == '"') {
			return arg[1], goVerb
		}
		value, err = strconv.ParseInt(cmp.Or(arg, "0"), 0, 64)
	case "f", "e":
		goVerb = verb
		value, err = strconv.ParseFloat(cmp.Or(arg, "0"), 64)
	}
	if err != nil {
		c.report("%s", arg, usage("invalid number"))
	}
	return value, goVerb
}
