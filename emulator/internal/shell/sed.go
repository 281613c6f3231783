package shell

import (
	"cmp"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// sedCommand is one of sed's commands s, d, p and q.
type sedCommand struct {
	from, to sedAddress // nil for none
	toLine   int        // the value of to, if that is a line number
	negated  bool
	inRange  bool
	verb     byte

	pattern     *regexp.Regexp
	replacement string // a template for [regexp.Regexp.Expand]
	flags       string
}

type sedLine struct {
	text   string
	number int
	last   bool
}

type sedAddress func(sedLine) bool

const sedAddressForm = `(\d+|\$|/(?:\\.|[^/])*/)`

var (
	sedHead       = regexp.MustCompile(`^(?:` + sedAddressForm + `(?:,` + sedAddressForm + `)?)?\s*(!?)\s*([sdpq])`)
	sedFlags      = regexp.MustCompile(`^[gpiI]*`)
	sedReferences = regexp.MustCompile(`\\.|&|\$`)
)

func parseSed(script string, extended bool) (commands []*sedCommand, err error) {
	for {
		if script = strings.TrimLeft(script, "; \t\n"); script == "" {
			return commands, nil
		}
		head := sedHead.FindStringSubmatch(script)
		if head == nil {
			return nil, notSupported("the command '" + script + "'")
		}
		command := &sedCommand{negated: head[3] != "", verb: head[4][0]}
		var fromErr, toErr error
		command.from, fromErr = parseSedAddress(head[1], extended)
		command.to, toErr = parseSedAddress(head[2], extended)
		command.toLine, _ = strconv.Atoi(head[2]) // zero if it is no number
		if script = script[len(head[0]):]; command.verb == 's' {
			script, err = command.parseSubstitution(script, extended)
		}
		if err := cmp.Or(err, fromErr, toErr); err != nil {
			return nil, err
		}
		commands = append(commands, command)
	}
}

func parseSedAddress(text string, extended bool) (sedAddress, error) {
	switch n, notNumber := strconv.Atoi(text); {
	case text == "":
		return nil, nil
	case text == "$":
		return func(l sedLine) bool { return l.last }, nil
	case notNumber == nil:
		return func(l sedLine) bool { return l.number == n }, nil
	}
	re, err := compileRegexp(goRegexp(text[1:len(text)-1], extended), false)
	return func(l sedLine) bool { return re.MatchString(l.text) }, err
}

// parseSubstitution reads what follows an s, and returns the rest of the script.
func (command *sedCommand) parseSubstitution(script string, extended bool) (rest string, err error) {
	var parts [2]string
	at := 1
	for i := range parts {
		start := at
		for at < len(script) && script[at] != script[0] {
			at += 1 + oneIf(script[at] == '\\')
		}
		if at >= len(script) {
			return "", usage("unterminated s command")
		}
		parts[i], at = script[start:at], at+1
	}
	command.flags = sedFlags.FindString(script[at:])
	command.replacement = sedReferences.ReplaceAllStringFunc(parts[1], func(reference string) string {
		if known := map[string]string{"&": "${0}", "$": "$$", `\$`: "$$", `\n`: "\n", `\t`: "\t"}[reference]; known != "" {
			return known
		} else if reference[1] >= '0' && reference[1] <= '9' {
			return "${" + reference[1:] + "}"
		}
		return reference[1:]
	})
	command.pattern, err = compileRegexp(goRegexp(parts[0], extended), strings.ContainsAny(command.flags, "iI"))
	return script[at+len(command.flags):], err
}

func (command *sedCommand) selects(l sedLine) bool {
	selected := command.inRange || command.from == nil || command.from(l)
	if command.to != nil {
		// Only a line number can end a range on its first line.
		ends := command.inRange && command.to(l) || command.toLine > 0 && l.number >= command.toLine
		command.inRange = selected && !ends
	}
	return selected != command.negated
}

// substitute reports whether the line had a match.
func (command *sedCommand) substitute(l *sedLine) bool {
	match := command.pattern.FindStringSubmatchIndex(l.text)
	if strings.Contains(command.flags, "g") {
		l.text = command.pattern.ReplaceAllString(l.text, command.replacement)
	} else if match != nil {
		l.text = l.text[:match[0]] + string(command.pattern.ExpandString(nil, command.replacement, l.text, match)) + l.text[match[1]:]
	}
	return match != nil
}

func sed(c *call) error {
	scripts, err := c.scripts()
	if err != nil {
		return err
	}
	commands, err := parseSed(strings.Join(scripts, "\n"), c.has("Er"))
	if err != nil {
		return err
	} else if len(c.operands) > 1 && !c.has("i") {
		return notSupported("several files without -i")
	}
	return c.eachInput(func(name string, input io.Reader) (err error) {
		out := c.Stdout
		if c.has("i") {
			if out, err = c.create(c.ctx, name, false); err != nil {
				return err
			}
		}
		// A line is held back until the next comes, to know which is the last.
		var held sedLine
		quit := false
		err = scanLines(input, func(text string) (err error) {
			if held.number > 0 {
				if quit, err = editLine(out, commands, held, c.has("n")); quit {
					return errEnough
				}
			}
			held = sedLine{text: text, number: held.number + 1}
			return err
		})
		if held.last = true; err == nil && !quit && held.number > 0 {
			_, err = editLine(out, commands, held, c.has("n"))
		}
		return err
	})
}

func editLine(out io.Writer, commands []*sedCommand, l sedLine, quiet bool) (quit bool, err error) {
	var printed []string
	var terminated bool
	l.text, terminated = strings.CutSuffix(l.text, "\n")
	for _, command := range commands {
		if !command.selects(l) {
			continue
		}
		if command.verb == 'p' || command.verb == 's' && command.substitute(&l) && strings.Contains(command.flags, "p") {
			printed = append(printed, l.text)
		} else if command.verb == 'd' || command.verb == 'q' {
			quit, quiet = command.verb == 'q', quiet || command.verb == 'd'
			break
		}
	}
	if !quiet {
		printed = append(printed, l.text)
	}
	if terminated && len(printed) > 0 {
		printed = append(printed, "")
	}
	_, err = io.WriteString(out, strings.Join(printed, "\n"))
	return quit, err
}
