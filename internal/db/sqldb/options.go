package sqldb

import (
	"fmt"
	"maps"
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
