package emulator

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// logDetails returns what "details" puts before each line of the log: the labels,
// variables and tag that the container's log options select.
func (c containerRecord) logDetails() (string, error) {
	options, selected, env := c.Host.LogConfig.Config, map[string]string{}, map[string]string{}
	for _, entry := range c.Config.Env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	for _, source := range []struct {
		option string
		values map[string]string
	}{{"labels", c.Config.Labels}, {"env", env}} {
		pattern := options[source.option+"-regex"]
		re, err := regexp.Compile(pattern)
		if err != nil {
			return "", err
		}
		for name, value := range source.values {
			if slices.Contains(strings.Split(options[source.option], ","), name) || pattern != "" && re.MatchString(name) {
				selected[name] = value
			}
		}
	}
	if tag := options["tag"]; tag != "" {
		selected["tag"] = strings.NewReplacer("{{.ID}}", shortID(c.ID), "{{.FullID}}", c.ID, "{{.Name}}", c.Name, "{{.ImageName}}", c.Config.Image).Replace(tag)
		if strings.Contains(selected["tag"], "{{") {
			return "", refusal.NotModelled("the log tag %s", tag)
		}
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(selected)) {
		pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(selected[name]))
	}
	return strings.Join(pairs, ",") + " ", nil
}
