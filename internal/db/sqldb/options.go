package sqldb

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// Options mirrors the dialects' public Options, which document its fields.
type Options struct {
	Engine                   *engine.Engine
	Image                    string
	Schema                   migration.Schema
	URL                      string
	User, Password, Database string
	Env, Labels, Settings    map[string]string
	Memory                   int64
	CPUs                     float64
}

// option is the name of a field of [Options], and the part of its value that is
// safe to show.
type option struct{ name, value string }

// serverOptions returns those options that are set and describe a container.
func serverOptions(o Options) (given []option) {
	add := func(set bool, name, value string) {
		if set {
			given = append(given, option{name, value})
		}
	}
	add(o.Engine != nil, "Engine", "")
	add(o.Image != "", "Image", o.Image)
	add(o.User != "", "User", o.User)
	add(o.Password != "", "Password", "")
	add(o.Database != "", "Database", o.Database)
	add(len(o.Env) > 0, "Env", strings.Join(slices.Sorted(maps.Keys(o.Env)), ","))
	add(len(o.Labels) > 0, "Labels", strings.Join(slices.Sorted(maps.Keys(o.Labels)), ","))
	add(len(o.Settings) > 0, "Settings", strings.TrimPrefix(fmt.Sprint(o.Settings), "map"))
	add(o.Memory != 0, "Memory", strconv.FormatInt(o.Memory, 10))
	add(o.CPUs != 0, "CPUs", fmt.Sprint(o.CPUs))
	return given
}

// existingURL returns the URL of the existing server to use, or "". The
// environment variable applies only if no option describes a container.
func (d *Dialect) existingURL(o Options) (string, error) {
	var given []string
	for _, option := range serverOptions(o) {
		given = append(given, "Options."+option.name)
	}
	switch {
	case len(given) > 0 && o.URL != "":
		return "", fmt.Errorf("Options.URL names an existing server, which %s cannot configure", strings.Join(given, " and "))
	case len(given) > 0 || o.URL != "":
		return o.URL, nil
	}
	return os.Getenv("ZUKHRUF_TESTING_" + strings.ToUpper(d.Name) + "_URL"), nil
}
