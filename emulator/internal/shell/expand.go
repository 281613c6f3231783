package shell

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// piece is a part of a word after expansion, and before field splitting.
type piece struct {
	text string
	kind pieceKind
}

type pieceKind int

const (
	bare     pieceKind = iota // unquoted text of the script, which may be a pattern
	quoted                    // taken as it is
	expanded                  // the result of an unquoted expansion, which is split and may be a pattern
	boundary                  // between two parameters of $@
)

var (
	hereDocumentEscapes = strings.NewReplacer(`\$`, `$`, "\\`", "`", `\\`, `\`, "\\\n", "")
	doubleQuoteEscapes  = strings.NewReplacer(`\$`, `$`, "\\`", "`", `\\`, `\`, "\\\n", "", `\"`, `"`)
	braceExpansion      = regexp.MustCompile(`\{[^{}]*(,|\.\.)[^{}]*\}`)
)

func expansionPiece(text string, inQuotes bool) piece {
	if inQuotes {
		return piece{text, quoted}
	}
	return piece{text, expanded}
}

// expand does tilde, parameter, command and arithmetic expansion, and removes quotes.
func (s *shell) expand(parts []syntax.WordPart, inQuotes bool) (pieces []piece) {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if inQuotes {
				pieces = append(pieces, piece{doubleQuoteEscapes.Replace(text), quoted})
				continue
			}
			if i == 0 && (text == "~" && len(parts) == 1 || strings.HasPrefix(text, "~/")) {
				pieces, text = append(pieces, piece{s.variables["HOME"].value, quoted}), text[1:]
			}
			pieces = append(pieces, unquote(text)...)
		case *syntax.SglQuoted:
			text := part.Value
			if part.Dollar {
				text, _ = interpretEscapes(text, false)
			} else if inQuotes {
				text = "'" + text + "'"
			}
			pieces = append(pieces, piece{text, quoted})
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				pieces = append(pieces, piece{"", quoted})
			}
			pieces = append(pieces, s.expand(part.Parts, true)...)
		case *syntax.ParamExp:
			pieces = append(pieces, s.parameter(part, inQuotes)...)
		case *syntax.CmdSubst:
			pieces = append(pieces, expansionPiece(s.substitute(part.Stmts), inQuotes))
		case *syntax.ArithmExp:
			pieces = append(pieces, expansionPiece(strconv.FormatInt(s.arithmetic(part.X), 10), inQuotes))
		default:
			s.unsupported(part)
		}
	}
	return pieces
}

var singleQuoted = regexp.MustCompile(`(?s)^((?:\\.|[^'\\])*)'([^']*)'`)

// unquote is unescape for text that may have single quotes. Early releases of
// the parser leave those in the word of an expansion such as ${name:-'word'}.
func unquote(text string) (pieces []piece) {
	for strings.Contains(text, "'") {
		parts := singleQuoted.FindStringSubmatch(text)
		if parts == nil {
			break
		}
		pieces, text = append(append(pieces, unescape(parts[1])...), piece{parts[2], quoted}), text[len(parts[0]):]
	}
	return append(pieces, unescape(text)...)
}

// unescape makes a quoted piece of each character that has a backslash before it.
func unescape(text string) (pieces []piece) {
	for {
		before, after, _ := strings.Cut(text, `\`)
		if after == "" {
			return append(pieces, piece{text, bare})
		}
		if pieces = append(pieces, piece{before, bare}); after[0] != '\n' {
			pieces = append(pieces, piece{after[:1], quoted})
		}
		text = after[1:]
	}
}

func (s *shell) substitute(stmts []*syntax.Stmt) string {
	output, sub := newPipe(), s.subshell()
	sub.streams[1] = stream{writer: output}
	status := make(chan int, 1)
	go func() {
		defer output.closeWrite()
		status <- sub.run(func() { sub.status = sub.runNested(stmts) })
	}()
	text, err := readAll(output)
	output.closeRead()
	if s.substituted = <-status; err != nil {
		s.fatal("%s", reason(err))
	}
	return strings.TrimRight(text, "\n")
}

func (s *shell) join(pieces []piece) string {
	var text strings.Builder
	for _, p := range pieces {
		if text.Len()+len(p.text) > maxData {
			s.fatal("%s", reason(syscall.ENOMEM))
		}
		text.WriteString(p.text)
	}
	return text.String()
}

// text expands a word, which may be nil, without splitting it or matching file names.
func (s *shell) text(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return s.join(s.expand(word.Parts, false))
}

// fields expands the words of a command.
func (s *shell) fields(words []*syntax.Word) (fields []string) {
	for _, word := range words {
		for _, part := range word.Parts {
			if literal, ok := part.(*syntax.Lit); ok && s.bash && braceExpansion.MatchString(literal.Value) {
				s.unsupported(word)
			}
		}
		for _, field := range s.split(s.expand(word.Parts, false)) {
			if names := s.glob(field); len(names) > 0 {
				fields = append(fields, names...)
			} else {
				fields = append(fields, s.join(field))
			}
			s.limitWords(len(fields))
		}
	}
	return fields
}

func (s *shell) limitWords(count int) {
	if count > maxWords {
		s.fatal("%s", reason(errTooManyWords))
	}
}

func (s *shell) separators() string {
	if v := s.variables["IFS"]; v.set {
		return v.value
	}
	return " \t\n"
}

// split divides expanded pieces at the characters of IFS. White space around a
// separator belongs to it, and only other separators can make an empty field.
func (s *shell) split(pieces []piece) (fields [][]piece) {
	var field []piece
	separators, endedBySpace := s.separators(), false
	for _, p := range pieces {
		for rest := p.text; p.kind == expanded && rest != ""; {
			at := strings.IndexAny(rest, separators)
			if at < 0 {
				field = append(field, piece{rest, bare})
				break
			} else if at > 0 {
				field = append(field, piece{rest[:at], bare})
			}
			space := strings.IndexByte(" \t\n", rest[at]) >= 0
			if field != nil || !space && !endedBySpace {
				fields = append(fields, field)
				s.limitWords(len(fields))
			}
			field, endedBySpace, rest = nil, space && (field != nil || endedBySpace), rest[at+1:]
		}
		if p.kind == boundary && field != nil {
			fields, field = append(fields, field), nil
		} else if p.kind == quoted || p.kind == bare && p.text != "" {
			field = append(field, p)
		}
	}
	if field != nil {
		fields = append(fields, field)
	}
	return fields
}

var patternEscapes = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `-`, `\-`, `!`, `\!`, `^`, `\^`)

func patternOf(pieces []piece) string {
	var text strings.Builder
	for _, p := range pieces {
		if p.kind == quoted {
			p.text = patternEscapes.Replace(p.text)
		}
		text.WriteString(p.text)
	}
	return text.String()
}

// patternRegexp translates a pattern. A malformed one matches only itself.
func patternRegexp(text string) string {
	expr, err := pattern.Regexp(text, 0)
	if _, invalid := regexp.Compile(expr); err != nil || invalid != nil {
		expr = regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	}
	return "(?s:" + expr + ")"
}

func compilePattern(text string) func(string) bool {
	return regexp.MustCompile("^" + patternRegexp(text) + "$").MatchString
}

func (s *shell) pattern(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return patternOf(s.expand(word.Parts, false))
}

func (s *shell) matcher(word *syntax.Word) func(string) bool { return compilePattern(s.pattern(word)) }

// glob returns the names of the files that a field matches, if it is a pattern.
func (s *shell) glob(field []piece) []string {
	if s.options["noglob"] || !slices.ContainsFunc(field, func(p piece) bool { return p.kind == bare && p.text != "[" && strings.ContainsAny(p.text, "*?[") }) {
		return nil
	}
	names := []string{""}
	for i, element := range strings.Split(patternOf(field), "/") {
		var next []string
		for _, dir := range names {
			if i > 0 {
				dir += "/"
			}
			next = append(next, s.globElement(dir, element, i == 0)...)
		}
		names = next
	}
	return names
}

// globElement returns the entries of dir that match element. dir is empty or ends in a slash.
func (s *shell) globElement(dir, element string, first bool) (names []string) {
	files, err := s.process.readDir(s.ctx, dir+".")
	if (err == nil || first) && (element == "" || element == "." || element == "..") {
		return []string{dir + element}
	}
	matches := compilePattern(element)
	for _, f := range files {
		if name := path.Base(f.Path); matches(name) && (name[0] != '.' || element[0] == '.') {
			names = append(names, dir+name)
		}
	}
	return names
}
