package sqlite

import (
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// pragmas are a connection's settings, by lower-case name.
type pragmas map[string]string

var pragmaName = regexp.MustCompile(`^[a-z_]+$`)

func withDefaults(given map[string]string) (pragmas, error) {
	p := pragmas{"foreign_keys": "ON", "busy_timeout": "5000", "synchronous": "OFF"}
	for name, value := range given {
		if !pragmaName.MatchString(name) {
			return nil, fmt.Errorf("Options.Pragmas: %q is not a pragma's name in lower case", name)
		}
		p[name] = value
	}
	return p, nil
}

// query renders the pragmas for the driver, always in the same order.
func (p pragmas) query() string {
	values := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		values.Add("_pragma", name+"('"+strings.ReplaceAll(p[name], "'", "''")+"')")
	}
	return values.Encode()
}

// dsn returns the DSN of a file. It has mode=rw, so that connecting never
// recreates a file that was removed.
func dsn(path string, p pragmas) string { return fileURL("file", path) + "?mode=rw&" + p.query() }

func fileURL(scheme, absolute string) string {
	// A Windows path starts with its drive, which needs a slash before it.
	path := "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")
	return (&url.URL{Scheme: scheme, Path: path}).String()
}
