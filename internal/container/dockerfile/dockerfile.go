// Package dockerfile reads just enough of a Dockerfile to choose its builder, pull its
// images and label its layers.
package dockerfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	escapeDirective = regexp.MustCompile("(?i)\\A(?:#\\s*\\w+\\s*=.*\\n)*?#\\s*escape\\s*=\\s*`")
	buildKitFlag    = regexp.MustCompile(`^--(mount|network|security|device|link|chmod|parents|exclude|checksum|keep-git-dir|unpack)\b`)
	hereDocument    = regexp.MustCompile(`(?:^|\s)\d*<<(-?)["']?([A-Za-z_][\w.-]*)`)
	quoted          = regexp.MustCompile(`(^|[^<-])("[^"]*"|'[^']*')`)
	automaticArg    = regexp.MustCompile(`\$\{?((?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT))\b`)
	syntaxDirective = regexp.MustCompile(`(?i)\A((?:#\s*\w+\s*=.*\n)*?)#\s*syntax\s*=[ \t]*(\S+).*\n((?:#\s*\w+\s*=.*\n)*)`)
	standardSyntax  = regexp.MustCompile(`^(docker\.io/)?docker/dockerfile(-upstream)?([:@]|$)`)
)

// File is a Dockerfile.
type File struct {
	text         string
	instructions []instruction
}

// Parse splits a Dockerfile into its instructions. Mistakes are left for the builder to report.
func Parse(text string) *File {
	text = strings.TrimPrefix(text, "\ufeff")
	return &File{text, instructions(text)}
}

// CheckClassic returns an error if the file uses a feature that only BuildKit has, with
// the feature's name and line. The classic builder would silently misread some of them.
func (f *File) CheckClassic(args map[string]string) error {
	for _, in := range f.instructions {
		if feature := in.needsBuildKit(args); feature != "" {
			return fmt.Errorf("line %d: %s needs BuildKit", in.line, feature)
		}
	}
	return nil
}

// Frontend returns the image that the file's syntax directive names, if it has one, and
// whether that is a release of Docker's standard frontend.
func (f *File) Frontend() (image string, standard bool) {
	found := syntaxDirective.FindStringSubmatch(f.text)
	if found == nil {
		return "", false
	}
	return found[2], standardSyntax.MatchString(found[2])
}

// WithoutFrontend returns a Dockerfile without its syntax directive. Other directives still
// come first, and instructions keep their line numbers.
func WithoutFrontend(text string) string { return syntaxDirective.ReplaceAllString(text, "$1$3\n") }

type instruction struct {
	line            int
	source          string // its lines as written, ending in a newline
	keyword         string // in upper case; empty for a comment or a blank line
	flags, operands []string
	hereDocuments   bool // it has some, and source includes them
}

func newInstruction(line int, source string, words []string) instruction {
	in := instruction{line: line, source: source}
	if len(words) > 0 {
		in.keyword, in.operands = strings.ToUpper(words[0]), words[1:]
	}
	for len(in.operands) > 0 && strings.HasPrefix(in.operands[0], "--") {
		in.flags, in.operands = append(in.flags, in.operands[0]), in.operands[1:]
	}
	return in
}

func (in instruction) beginsStage() bool { return in.keyword == "FROM" && len(in.operands) > 0 }

func (in instruction) changesFiles() bool {
	return in.keyword == "RUN" || in.keyword == "COPY" || in.keyword == "ADD"
}

func (in instruction) findHereDocuments() [][]string {
	if !in.changesFiles() {
		return nil
	}
	return hereDocument.FindAllStringSubmatch(quoted.ReplaceAllString(strings.Join(in.operands, " "), "$1"), -1)
}

func (in instruction) flag(name string) string {
	for _, flag := range in.flags {
		if value, ok := strings.CutPrefix(flag, "--"+name+"="); ok {
			return strings.Trim(value, `"'`)
		}
	}
	return ""
}

func instructions(text string) []instruction {
	escape := `\`
	if escapeDirective.MatchString(text) {
		escape = "`"
	}
	var all []instruction
	var source, joined strings.Builder
	number, first := 0, 1
	var open [][]string // matches of hereDocument whose last lines are yet to come
	end := func() {
		in := newInstruction(first, source.String(), strings.Fields(joined.String()))
		open = in.findHereDocuments()
		in.hereDocuments = len(open) > 0
		all = append(all, in)
		source.Reset()
		joined.Reset()
		first = number + 1
	}
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSuffix(line, "\n") + "\n"
		if len(open) > 0 {
			all[len(all)-1].source += line
			if open[0][1] == "-" {
				line = strings.TrimLeft(line, "\t")
			}
			if strings.TrimRight(line, "\r\n") == open[0][2] {
				open = open[1:]
			}
			first = number + 1
			continue
		}
		source.WriteString(line)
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
	keyword, rest := in.keyword, strings.Join(slices.Concat(in.flags, in.operands), " ")
	for _, use := range automaticArg.FindAllStringSubmatch(rest, -1) {
		if _, given := args[use[1]]; !given || keyword == "FROM" {
			return "the automatic argument " + use[1]
		}
	}
	if !in.changesFiles() {
		return ""
	}
	for _, word := range in.flags {
		if flag := buildKitFlag.FindString(word); flag != "" {
			return keyword + " " + flag
		}
	}
	if in.hereDocuments {
		return "a here-document"
	}
	return ""
}
