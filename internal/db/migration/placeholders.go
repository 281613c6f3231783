package migration

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Substitute implements schema.Substitute.
func Substitute(s Schema, values map[string]string) Schema {
	// Of two placeholders that start alike, the longer is tried first.
	var pairs []string
	for _, placeholder := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
	}) {
		pairs = append(pairs, placeholder, values[placeholder])
	}
	_, hasEmpty := values[""]
	return lazily(func() (*Plan, error) {
		if hasEmpty {
			return nil, errors.New("schema.Substitute: a placeholder is empty")
		}
		plan, err := s.Plan()
		if err != nil || len(pairs) == 0 {
			return plan, err
		}
		substituted := func(key string) string { return digest(append([]string{"substitute", key}, pairs...)...) }
		steps := slices.Clone(plan.steps)
		for i, step := range steps {
			if step.code == nil {
				steps[i].key, steps[i].fileKeys = substituted(step.key), nil
				for _, key := range step.fileKeys {
					steps[i].fileKeys = append(steps[i].fileKeys, substituted(key))
				}
				steps[i].values = append(slices.Clip(step.values), pairs)
			}
		}
		return newPlan(steps...), nil
	})
}

// substitutions has one list for each call of Substitute that wraps a step, the
// innermost first. In each list, placeholders alternate with their values.
type substitutions [][]string

func (s substitutions) apply(text string) string {
	for _, pairs := range s {
		text = strings.NewReplacer(pairs...).Replace(text)
	}
	return text
}

// What each tool would substitute. goose does so only after ENVSUB ON.
var (
	flywayPlaceholder = regexp.MustCompile(`\$\{[\w:.-]+\}`)
	ternPlaceholder   = regexp.MustCompile(`\{\{(?:.*?\}\})?`)
	goosePlaceholder  = regexp.MustCompile(`\$(?:\{[^}]*\}|[A-Za-z_]\w*|\$)`)
)

// missing finds a placeholder that is still in text, and returns its offset and
// the reason to refuse it. Text that came from a substituted value does not
// count.
func (s substitutions) missing(placeholder *regexp.Regexp, kind, text string) (at int, cause string) {
	for _, span := range placeholder.FindAllStringIndex(text, -1) {
		if found := text[span[0]:span[1]]; !s.inValue(found) {
			return span[0], fmt.Sprintf("%s, such as %.60s, need values: give them with schema.Substitute", kind, found)
		}
	}
	return 0, ""
}

func (s substitutions) inValue(text string) bool {
	for _, pairs := range s {
		for pair := range slices.Chunk(pairs, 2) {
			if strings.Contains(pair[1], text) {
				return true
			}
		}
	}
	return false
}
