// Package filters reads the "filters" and time parameters of the Engine API.
package filters

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// Set maps a filter's name to its values. Filters combine with AND, and the
// values of one filter with OR. A filter with no values lets everything pass.
type Set map[string][]string

// Parse reads both of the engine's forms: values as an array, or as the keys
// of an object. If any names are given, other filters are refused.
func Parse(text string, names ...string) (Set, error) {
	if text == "" {
		return nil, nil
	}
	set := Set{}
	var keyed map[string]map[string]bool
	if json.Unmarshal([]byte(text), &keyed) == nil {
		for name, values := range keyed {
			set[name] = slices.Sorted(maps.Keys(values))
		}
	} else if json.Unmarshal([]byte(text), &set) != nil {
		return nil, refusal.Invalid("invalid filter")
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if len(names) > 0 && !slices.Contains(names, name) {
			return nil, refusal.Invalid("invalid filter '%s'", name)
		}
	}
	return set, nil
}

// Any reports whether match accepts one of the filter's values.
func (s Set) Any(name string, match func(value string) bool) bool {
	return len(s[name]) == 0 || slices.ContainsFunc(s[name], match)
}

// Exact reports whether text is one of the filter's values.
func (s Set) Exact(name, text string) bool {
	return len(s[name]) == 0 || slices.Contains(s[name], text)
}

// Prefix reports whether one of texts starts with one of the filter's values.
func (s Set) Prefix(name string, texts ...string) bool {
	return s.Any(name, func(value string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.HasPrefix(text, value) })
	})
}

// Pattern compiles the filter's values as regular expressions. As on the
// engine, one that does not compile matches only itself.
func (s Set) Pattern(name string) func(text string) bool {
	var patterns []*regexp.Regexp
	for _, value := range s[name] {
		if pattern, err := regexp.Compile(value); err == nil {
			patterns = append(patterns, pattern)
		}
	}
	return func(text string) bool {
		return s.Exact(name, text) ||
			slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(text) })
	}
}

// Labels reports whether labels satisfy every value of "label", and not every
// value of "label!". A value is a key, or key=value.
func (s Set) Labels(labels map[string]string) bool {
	return hasAll(labels, s["label"]) && (len(s["label!"]) == 0 || !hasAll(labels, s["label!"]))
}

func hasAll(labels map[string]string, wanted []string) bool {
	for _, want := range wanted {
		key, value, exact := strings.Cut(want, "=")
		if got, ok := labels[key]; !ok || exact && got != value {
			return false
		}
	}
	return true
}

// Bool reads a filter that is true or false; it returns fallback without one.
func (s Set) Bool(name string, fallback bool) (bool, error) {
	values, ok := s[name]
	if !ok {
		return fallback, nil
	}
	if len(values) == 0 {
		return false, refusal.Invalid("invalid filter '%s'", name)
	}
	yes := slices.Contains(values, "1") || slices.Contains(values, "true")
	no := slices.Contains(values, "0") || slices.Contains(values, "false")
	if yes == no {
		return false, refusal.Invalid("invalid filter '%s=%s'", name, values)
	}
	return yes, nil
}
