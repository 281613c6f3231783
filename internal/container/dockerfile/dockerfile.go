// Package dockerfile reads just enough of a Dockerfile to build it with the
// engine's classic builder and leave nothing behind.
package dockerfile

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	escapeDirective = regexp.MustCompile("(?i)\\A(?:#\\s*\\w+\\s*=.*\\n)*?#\\s*escape\\s*=\\s*`")
	fromKeyword     = regexp.MustCompile(`(?i)\A\s*FROM`)
	buildKitFlag    = regexp.MustCompile(`^--(mount|network|security|device|link|chmod|parents|exclude|checksum|keep-git-dir|unpack)\b`)
	hereDocument    = regexp.MustCompile(`(^|\s)\d*<<-?["']?[A-Za-z_]`)
	quoted          = regexp.MustCompile(`(^|[^<-])("[^"]*"|'[^']*')`)
	automaticArg    = regexp.MustCompile(`\$\{?((?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT))\b`)
)

// File is a Dockerfile that the classic builder can build.
type File struct {
	Images []Image // those that the build needs the engine to have

	instructions []instruction
	bases        map[int]Image // by the line of their FROM
}

// Image is one that a stage starts from, or copies from.
type Image struct {
	Name     string
	Platform string // empty for the build's
}

// Parse reads a Dockerfile whose build ends with the stage target, or else with the last
// stage. A feature that only BuildKit has is an error, with its name and line, because the
// classic builder would silently misread some of them.
func Parse(text, target string, args map[string]string) (*File, error) {
	f := &File{instructions: instructions(strings.TrimPrefix(text, "\ufeff")), bases: map[int]Image{}}
	for _, in := range f.instructions {
		if feature := in.needsBuildKit(args); feature != "" {
			return nil, fmt.Errorf("line %d: %s needs BuildKit, which the Engine API alone cannot drive; build the image with docker build, and give its name", in.line, feature)
		}
	}
	f.findImages(target, args)
	return f, nil
}

// Stage is what [File.Rewrite] adds to a stage.
type Stage struct {
	Labels   map[string]string // at its start, so that each layer and each step's container has them
	Platform string            // for its FROM, unless that names one
}

// Rewrite returns the Dockerfile's text with what add returns for each stage. add is given
// the stage's base if that is one of Images, and else the zero Image.
func (f *File) Rewrite(add func(base Image) Stage) string {
	var out strings.Builder
	for _, in := range f.instructions {
		if !in.beginsStage() {
			out.WriteString(in.source)
			continue
		}
		stage, source := add(f.bases[in.line]), in.source
		if stage.Platform != "" && in.flag("platform") == "" {
			source = fromKeyword.ReplaceAllString(source, "$0 --platform="+stage.Platform)
		}
		out.WriteString(source + "LABEL")
		for _, key := range slices.Sorted(maps.Keys(stage.Labels)) {
			out.WriteString(" " + key + "=" + stage.Labels[key])
		}
		out.WriteString("\n")
	}
	return out.String()
}

func (f *File) findImages(target string, args map[string]string) {
	stages := map[string]bool{"scratch": true}
	values, inStage := map[string]string{}, false
	for _, in := range f.instructions {
		switch {
		case in.keyword == "ARG" && !inStage: // FROM sees no stage's arguments
			for _, operand := range in.operands {
				if key, value, ok := strings.Cut(operand, "="); ok {
					values[key] = strings.Trim(value, `"'`)
				}
			}
		case in.beginsStage():
			if inStage && stages[strings.ToLower(target)] {
				return
			}
			maps.Copy(values, args)
			if base := expand(in.operands[0], values); base != "" && !stages[strings.ToLower(base)] {
				f.bases[in.line] = Image{base, expand(in.flag("platform"), values)}
				f.Images = append(f.Images, f.bases[in.line])
			}
			if len(in.operands) == 3 {
				stages[strings.ToLower(in.operands[2])] = true
			}
			inStage = true
		case in.keyword == "COPY":
			from := expand(in.flag("from"), nil)
			if _, notNumber := strconv.Atoi(from); from != "" && notNumber != nil && !stages[strings.ToLower(from)] {
				f.Images = append(f.Images, Image{Name: from})
			}
		}
	}
}

// expand substitutes plain variables, and returns "" for a word that needs more than that.
// The builder then pulls that image itself.
func expand(word string, values map[string]string) string {
	known := true
	expanded := os.Expand(word, func(key string) string {
		value, ok := values[key]
		known = known && ok && !strings.Contains(value, "$")
		return value
	})
	if !known || strings.ContainsAny(expanded, `"'`) {
		return ""
	}
	return expanded
}

type instruction struct {
	line            int
	source          string // its lines as written, ending in a newline
	keyword         string // in upper case; empty for a comment or a blank line
	flags, operands []string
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
	end := func() {
		all = append(all, newInstruction(first, source.String(), strings.Fields(joined.String())))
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
	keyword, rest := in.keyword, strings.Join(slices.Concat(in.flags, in.operands), " ")
	for _, use := range automaticArg.FindAllStringSubmatch(rest, -1) {
		if _, given := args[use[1]]; !given || keyword == "FROM" {
			return "the automatic argument " + use[1]
		}
	}
	if keyword != "RUN" && keyword != "COPY" && keyword != "ADD" {
		return ""
	}
	for _, word := range in.flags {
		if flag := buildKitFlag.FindString(word); flag != "" {
			return keyword + " " + flag
		}
	}
	if hereDocument.MatchString(quoted.ReplaceAllString(rest, "$1")) {
		return "a here-document"
	}
	return ""
}
