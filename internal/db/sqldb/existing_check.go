package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Facts says how to ask an existing server whether it is what a test's options describe.
type Facts struct {
	// Pinned finds the major version in an image's name. It is the last group that matches.
	Pinned *regexp.Regexp
	// Version is a query for the server's version, which starts with the major one.
	Version string
	// Setting, if set, returns the ways to write the server's value of a setting. It returns
	// [sql.ErrNoRows] if the server has no such setting.
	Setting func(ctx context.Context, db *sql.DB, name string) (values []string, err error)
	// UnorderedLists says that the order of a setting's comma-separated items means nothing.
	UnorderedLists bool
	// OwnUnits says that a bare number is in the setting's own unit, and not in bytes. It then
	// equals no number that has a unit, so Setting must return the value in both forms.
	OwnUnits bool
}

// checkedServers holds the URLs and options that checkExisting has accepted.
var checkedServers sync.Map

// checkExisting fails unless the existing server at url has the major version of o.Image, and
// o.Settings. A test must not run silently on another server than it asked for.
func (d *Dialect) checkExisting(ctx context.Context, url string, o Options) error {
	major := d.Facts.pinnedMajor(o.Image)
	if major == "" && len(o.Settings) == 0 {
		return nil
	}
	key := fmt.Sprintf("%q %q %q %q", d.Name, url, major, o.Settings)
	if _, checked := checkedServers.Load(key); checked {
		return nil
	}
	login, driver, _, err := d.existingLogin(ctx, url)
	if err != nil {
		return err
	}
	db, err := driver.OpenAs(login)
	if err != nil {
		return err
	}
	defer db.Close()
	var version string
	if err = db.QueryRowContext(ctx, d.Facts.Version).Scan(&version); err == nil {
		err = d.Facts.requireSettings(ctx, db, o.Settings)
		if major != "" && !regexp.MustCompile(`^`+regexp.QuoteMeta(major)+`(\D|$)`).MatchString(version) {
			err = errors.Join(fmt.Errorf("Options.Image %s asks for version %s, and the server is version %s", o.Image, major, version), err)
		}
	}
	if err != nil {
		return fmt.Errorf("the existing %s server at %s: %w", d.Name, net.JoinHostPort(login.Host, strconv.Itoa(login.Port)), err)
	}
	checkedServers.Store(key, true)
	return nil
}

// pinnedMajor returns "" for an image whose name does not give the server's version.
func (f Facts) pinnedMajor(image string) (major string) {
	for i, group := range f.Pinned.FindStringSubmatch(image) {
		if i > 0 && group != "" {
			major = group
		}
	}
	return major
}

func (f Facts) requireSettings(ctx context.Context, db *sql.DB, settings map[string]string) error {
	if f.Setting == nil && len(settings) > 0 {
		return errors.New("Options.Settings must be empty")
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		want := settings[name]
		switch values, err := f.Setting(ctx, db, name); {
		case errors.Is(err, sql.ErrNoRows):
			errs = append(errs, fmt.Errorf("Options.Settings has %s, which is not among the server's settings", name))
		case err != nil:
			errs = append(errs, fmt.Errorf("reading the setting %s: %w", name, err))
		case !slices.ContainsFunc(values, func(value string) bool { return f.canonical(value) == f.canonical(want) }):
			errs = append(errs, fmt.Errorf("Options.Settings asks for %s = %q, and the server has %q", name, want, values[0]))
		}
	}
	return errors.Join(errs...)
}

var (
	// units gives each unit's size in bytes or in microseconds.
	units = map[string]float64{
		"": 1, "b": 1, "k": 1 << 10, "kb": 1 << 10, "m": 1 << 20, "mb": 1 << 20, "g": 1 << 30, "gb": 1 << 30, "t": 1 << 40, "tb": 1 << 40,
		"us": 1, "ms": 1e3, "s": 1e6, "min": 60e6, "h": 3600e6, "d": 86400e6,
	}
	quantity = regexp.MustCompile(`^(-?[\d.]+)\s*([a-z]*)$`)
	booleans = map[string]string{"on": "1", "true": "1", "yes": "1", "off": "0", "false": "0", "no": "0"}
)

// canonical returns one spelling for all the ways to write a setting's value, such as
// 1GB and 1024MB, or on and true.
func (f Facts) canonical(value string) string {
	items := strings.Split(strings.ToLower(value), ",")
	for i, item := range items {
		items[i] = strings.Trim(item, ` '"`)
		if match := quantity.FindStringSubmatch(items[i]); match != nil && units[match[2]] != 0 {
			if number, err := strconv.ParseFloat(match[1], 64); err == nil {
				items[i] = strconv.FormatFloat(number*units[match[2]], 'f', -1, 64)
				if f.OwnUnits && match[2] != "" && number != 0 {
					items[i] += " base units"
				}
			}
		} else if boolean, ok := booleans[items[i]]; ok {
			items[i] = boolean
		}
	}
	if f.UnorderedLists {
		slices.Sort(items)
	}
	return strings.Join(items, ",")
}
