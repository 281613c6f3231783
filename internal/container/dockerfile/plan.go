package dockerfile

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	fromKeyword = regexp.MustCompile(`(?i)\A\s*FROM`)
	mountSource = regexp.MustCompile(`^--mount=(?:.*,)?from=([^,]+)`)
	imageID     = regexp.MustCompile(`^(sha256:)?[0-9a-f]{12,64}$`)
)

// Plan is what one build of a [File] needs.
type Plan struct {
	Images []Image // those that the build needs the engine to have

	file  *File
	bases map[int]Image // by the line of their FROM
}

// Image is one that a stage starts from, copies from or mounts.
type Image struct {
	Name     string
	Platform string // empty for the build's
}

// IsID reports whether the image is named by its id.
func (i Image) IsID() bool { return imageID.MatchString(i.Name) }

// stage is one FROM with the instructions that follow it.
type stage struct {
	name    string // in lower case
	line    int
	sources []Image // its base, and then what it copies from or mounts; each may be a stage
}

// Plan finds the images for a build of the stage target, or else of the last stage.
// BuildKit builds only the stages that the target uses, and the classic builder every
// stage up to the target.
func (f *File) Plan(target string, args map[string]string, buildKit bool) *Plan {
	p := &Plan{file: f, bases: map[int]Image{}}
	stages := f.stages(args)
	find := func(name string) int {
		if number, err := strconv.Atoi(name); err == nil && number >= 0 && number < len(stages) {
			return number
		}
		return slices.IndexFunc(stages, func(s stage) bool { return name != "" && s.name == strings.ToLower(name) })
	}
	last := len(stages) - 1
	if target != "" {
		last = find(target) // if there is none, the builder says so
	}
	visited := map[int]bool{}
	var visit func(int)
	visit = func(at int) {
		if visited[at] {
			return
		}
		visited[at] = true
		for i, source := range stages[at].sources {
			// Only an earlier stage can be a base: FROM golang AS golang names an image.
			if other := find(source.Name); other >= 0 && (i > 0 || other < at) {
				visit(other)
			} else if source.Name != "" && !strings.EqualFold(source.Name, "scratch") {
				if p.Images = append(p.Images, source); i == 0 {
					p.bases[stages[at].line] = source
				}
			}
		}
	}
	for at := range last + 1 {
		if at == last || !buildKit {
			visit(at)
		}
	}
	return p
}

func (f *File) stages(args map[string]string) (stages []stage) {
	values := map[string]string{}
	maps.Copy(values, args)
	// FROM sees an argument only if an ARG declares it, or if BuildKit adds it.
	maps.DeleteFunc(values, func(key, _ string) bool { return !automaticArg.MatchString("$" + key) })
	for _, in := range f.instructions {
		switch {
		case in.beginsStage():
			s := stage{line: in.line, sources: []Image{{expand(in.operands[0], values), expand(in.flag("platform"), values)}}}
			if len(in.operands) == 3 {
				s.name = strings.ToLower(in.operands[2])
			}
			stages = append(stages, s)
		case len(stages) > 0:
			s := &stages[len(stages)-1]
			for _, flag := range in.flags {
				if found := mountSource.FindStringSubmatch(flag); found != nil {
					s.sources = append(s.sources, Image{Name: expand(found[1], nil)})
				}
			}
			if in.keyword == "COPY" {
				s.sources = append(s.sources, Image{Name: expand(in.flag("from"), nil)})
			}
		case in.keyword == "ARG": // FROM sees only the arguments before the first stage
			for _, operand := range in.operands {
				key, value, hasDefault := strings.Cut(operand, "=")
				if given, ok := args[key]; ok {
					values[key] = given
				} else if _, declared := values[key]; hasDefault || !declared {
					value = strings.Trim(value, `"'`)
					values[key] = cmp.Or(expand(value, values), value)
				}
			}
		}
	}
	return stages
}

// expand substitutes $name, ${name} and ${name:-default}, and returns "" for a word that
// needs more than that. The builder then pulls that image itself.
func expand(word string, values map[string]string) string {
	known := true
	expanded := os.Expand(word, func(key string) string {
		name, fallback, _ := strings.Cut(key, ":-")
		value, ok := values[name]
		value = cmp.Or(value, fallback)
		known = known && ok && !strings.Contains(value, "$")
		return value
	})
	if !known || strings.ContainsAny(expanded, `"'`) {
		return ""
	}
	return expanded
}

// Stage is what [Plan.Rewrite] adds to a stage.
type Stage struct {
	Labels   map[string]string // at its start, so that each layer and each step's container has them
	Platform string            // for its FROM, unless that names one
	Base     string            // in place of the image that its FROM names
}

// Rewrite returns the Dockerfile's text with what add returns for each stage. add is given
// the stage's base if that is one of Images, and else the zero Image.
func (p *Plan) Rewrite(add func(base Image) Stage) string {
	var out strings.Builder
	for _, in := range p.file.instructions {
		if !in.beginsStage() {
			out.WriteString(in.source)
			continue
		}
		stage, source := add(p.bases[in.line]), in.source
		if stage.Base != "" {
			source = strings.Join(slices.Concat([]string{"FROM"}, in.flags, []string{stage.Base}, in.operands[1:]), " ") + "\n"
		}
		if stage.Platform != "" && in.flag("platform") == "" {
			source = fromKeyword.ReplaceAllString(source, "$0 --platform="+stage.Platform)
		}
		if out.WriteString(source); len(stage.Labels) == 0 {
			continue
		}
		out.WriteString("LABEL")
		for _, key := range slices.Sorted(maps.Keys(stage.Labels)) {
			out.WriteString(" " + key + "=" + stage.Labels[key])
		}
		out.WriteString("\n")
	}
	return out.String()
}
