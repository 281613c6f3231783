package upkeep

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
)

func psCommand(flags *flag.FlagSet) func(context.Context, io.Writer) error {
	asJSON := flags.Bool("json", false, "print one JSON object, which also names each database")
	return func(ctx context.Context, out io.Writer) error {
		s, err := takeSurvey(ctx, true)
		if *asJSON {
			encoder := json.NewEncoder(out)
			encoder.SetIndent("", "  ")
			return errors.Join(err, encoder.Encode(s))
		}
		return errors.Join(err, s.print(out))
	}
}

func (s *survey) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "Engine:", cmp.Or(s.Engine, "none answers"))
	table(w, "SHARED SERVER\tIMAGE\tAGE\tUSE\tSIZE\tDATABASES", "shared servers", s.Servers, func(e *serverEntry) string {
		states := map[string]int{}
		for _, d := range e.Databases {
			states[string(d.State)]++
		}
		use := "in use"
		if e.Idle {
			use = "idle"
		}
		return fmt.Sprintf("%.12s\t%s\t%s\t%s\t%s\t%s", e.ID, e.Image, age(e.Created), use, units.HumanSize(float64(e.Bytes)), counts(states))
	})
	table(w, "RUN\tSTATE\tAGE\tOWNS\tPROJECT", "runs", s.Runs, func(r *runEntry) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s", r.ID, r.State, age(r.Since), counts(r.Owns), cmp.Or(r.Project, "-"))
	})
	table(w, "KEPT\tNAME\tTEST", "kept fixtures", s.Kept, func(k keptEntry) string {
		return fmt.Sprintf("%s\t%s\t%s", k.Kind, k.Name, cmp.Or(k.Test, "-"))
	})
	table(w, "CACHED DATA FOLDER\tIMAGE\tAGE", "cached data folders", s.Caches, func(c cacheEntry) string {
		return fmt.Sprintf("%s\t%s\t%s", c.Volume, c.Image, age(c.Created))
	})
	return w.Flush()
}

func table[T any](w io.Writer, heading, what string, rows []T, row func(T) string) {
	if len(rows) == 0 {
		heading = "No " + what + "."
	}
	fmt.Fprintf(w, "\n%s\n", heading)
	for _, r := range rows {
		fmt.Fprintln(w, row(r))
	}
}

func age(since time.Time) string { return strings.ToLower(units.HumanDuration(time.Since(since))) }

func counts(byName map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%s: %d", name, byName[name]))
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}
