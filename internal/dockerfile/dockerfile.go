// Package dockerfile reads just enough of a Dockerfile to build it with the
// engine's classic builder and leave nothing behind.
package dockerfile

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	escapeDirective = regexp.MustCompile("(?i)\\A(?:#\\s*\\w+\\s*=.*\\n)*?#\\s*escape\\s*=\\s*`")
	buildKitFlag    = regexp.MustCompile(`^--(mount|network|security|device|link|chmod|parents|exclude|checksum|keep-git-dir|unpack)\b`)
	hereDocument    = regexp.MustCompile(`(^|\s)\d*<<-?["']?[A-Za-z_]`)
	quoted          = regexp.MustCompile(`(^|[^<-])("[^"]*"|'[^']*')`)
	automaticArg    = regexp.MustCompile(`\$\{?((?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT))\b`)
)

// Prepared is a Dockerfile that is ready to send.
type Prepared struct {
	Text  string
	Bases []string // the images that its stages start from
}

// Prepare adds labels at the start of every stage, so that each layer and each
// step's container has them. It refuses, by name and line, what only BuildKit
// can build: the classic builder would misread some of that in silence.
func Prepare(text string, args, labels map[string]string) (Prepared, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	labelLine := "LABEL"
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		labelLine += " " + key + "=" + labels[key]
	}
	var p Prepared
	var out strings.Builder
	stages := map[string]bool{"scratch": true}
	defaults, inStage := map[string]string{}, false
	for _, in := range instructions(text) {
		out.WriteString(in.source)
		if len(in.words) < 2 {
			continue
		}
		if feature := in.needsBuildKit(args); feature != "" {
			return Prepared{}, fmt.Errorf("line %d: %s needs BuildKit, which the Engine API alone cannot drive; build the image with docker build, and give its name", in.line, feature)
		}
		operands := slices.DeleteFunc(slices.Clone(in.words[1:]), func(w string) bool { return strings.HasPrefix(w, "--") })
		switch keyword := strings.ToUpper(in.words[0]); {
		case keyword == "ARG" && !inStage: // FROM sees no stage's arguments
			for _, operand := range operands {
				if key, value, ok := strings.Cut(operand, "="); ok {
					defaults[key] = strings.Trim(value, `"'`)
				}
			}
		case keyword == "FROM" && len(operands) > 0:
			inStage = true
			maps.Copy(defaults, args)
			if base, known := expand(operands[0], defaults); known && !stages[strings.ToLower(base)] {
				p.Bases = append(p.Bases, base)
			}
			if len(operands) == 3 {
				stages[strings.ToLower(operands[2])] = true
			}
			out.WriteString(labelLine + "\n")
		}
	}
	p.Text = out.String()
	return p, nil
}

// expand does plain substitution only. What it does not know, the builder pulls.
func expand(word string, values map[string]string) (expanded string, known bool) {
	known = true
	expanded = os.Expand(word, func(key string) string {
		value, ok := values[key]
		known = known && ok && !strings.Contains(value, "$")
		return value
	})
	return expanded, known
}

type instruction struct {
	line   int
	source string // its lines as written, ending in a newline
	words  []string
}

func instructions(text string) []instruction {
	escape := `\`
	if escapeDirective.MatchString(text) {
		escape = "`"
	}
	var all []instruction
	var source, joined strings.Builder
	number, first := 0, 1
	end := func() {
		all = append(all, instruction{first, source.String(), strings.Fields(joined.String())})
		source.Reset()
		joined.Reset()
		first = number + 1
	}
	for line := range strings.Lines(text) {
		number++
		source.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
			if joined.Len() == 0 {
				end()
			}
			continue
		}
		content, continued := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), escape)
		if joined.WriteString(content); !continued {
			end()
		}
	}
	end()
	return all
}

func (in instruction) needsBuildKit(args map[string]string) string {
	keyword, rest := strings.ToUpper(in.words[0]), strings.Join(in.words[1:], " ")
	for _, use := range automaticArg.FindAllStringSubmatch(rest, -1) {
		if _, given := args[use[1]]; !given || keyword == "FROM" {
			return "the automatic argument " + use[1]
		}
	}
	if keyword != "RUN" && keyword != "COPY" && keyword != "ADD" {
		return ""
	}
	for _, word := range in.words[1:] {
		if !strings.HasPrefix(word, "--") {
			break
		}
		if flag := buildKitFlag.FindString(word); flag != "" {
			return keyword + " " + flag
		}
	}
	if hereDocument.MatchString(quoted.ReplaceAllString(rest, "$1")) {
		return "a here-document"
	}
	return ""
}
