package cli

import (
	"bufio"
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

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

func psCommand(flags *flag.FlagSet) func(context.Context, io.Writer) error {
	asJSON := flags.Bool("json", false, "print one JSON object, which also names each database")
	return func(ctx context.Context, out io.Writer) error {
		s, err := takeSurvey(ctx, true)
		err = errors.Join(err, s.addExisting(ctx))
		if *asJSON {
			encoder := json.NewEncoder(out)
			encoder.SetIndent("", "  ")
			return errors.Join(err, encoder.Encode(s))
		}
		return errors.Join(err, s.print(out))
	}
}

func (s *survey) print(out io.Writer) error {
	w := bufio.NewWriter(out)
	fmt.Fprintln(w, "Engine:", cmp.Or(s.Engine, "none answers"))
	table(w, "SHARED SERVER\tIMAGE\tAGE\tUSE\tSIZE\tHOLDS", "shared servers", s.Servers, func(e *serverEntry) string {
		use, databases := "in use", countStates(e.Databases)
		if e.Idle {
			use = "idle"
		} else if e.Unlisted != "" {
			use, databases = "not answering", "unknown"
		}
		if e.Retired {
			use += ", retired"
		}
		return fmt.Sprintf("%.12s\t%s\t%s\t%s\t%s\t%s", e.ID, e.Image, age(e.Created), use, units.HumanSize(float64(e.Bytes)), databases) +
			detail("project", e.Project) + detail("options", e.Options) + detail("reason", e.Reason) + detail("error", e.Unlisted)
	})
	if len(s.Existing) > 0 {
		table(w, "EXISTING SERVER\tHOLDS", "existing servers", s.Existing, func(e existingEntry) string {
			row := e.Variable + "\t" + countStates(e.Databases)
			for _, d := range e.Databases {
				if d.State == inventory.Kept {
					row += detail("kept", d.Name)
				}
			}
			return row
		})
	}
	table(w, "RUN\tSTATE\tAGE\tOWNS\tPROJECT", "runs", s.Runs, func(r *runEntry) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s", r.ID, r.State, age(r.Since), counts(r.Owns), cell(r.Project))
	})
	table(w, "KEPT\tNAME\tTEST\tAGE\tURL", "kept fixtures", s.Kept, func(k keptEntry) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s%s", k.Kind, k.Name, cell(k.Test), age(k.Created), cell(k.URL), engine.ForwardAdvice(k.Forward))
	})
	table(w, "CACHED DATA FOLDER\tIMAGE\tAGE", "cached data folders", s.Caches, func(c cacheEntry) string {
		return fmt.Sprintf("%s\t%s\t%s", c.Volume, c.Image, age(c.Created))
	})
	return w.Flush()
}

// table prints a row for each item. Tabs separate a row's cells, and any lines
// after its first are printed as they are.
func table[T any](w io.Writer, heading, what string, items []T, row func(T) string) {
	if len(items) == 0 {
		heading = "No " + what + "."
	}
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, heading)
	details := []string{""}
	for _, item := range items {
		cells, rest, _ := strings.Cut(row(item)+"\n", "\n")
		fmt.Fprintln(columns, cells)
		details = append(details, rest)
	}
	_ = columns.Flush() // a Builder never fails
	fmt.Fprintln(w)
	for i, line := range slices.Collect(strings.Lines(aligned.String())) {
		fmt.Fprint(w, line, details[i])
	}
}

// detail is a further line of a row, for text that is too long for a column.
func detail(name, text string) string {
	if text == "" {
		return ""
	}
	return "\n  " + name + ": " + cell(text)
}

// cell keeps text that may be empty, or have several lines, within its column.
func cell(text string) string { return cmp.Or(strings.Join(strings.Fields(text), " "), "-") }

func age(since time.Time) string { return strings.ToLower(units.HumanDuration(time.Since(since))) }

func countStates(databases []databaseEntry) string {
	states := map[string]int{}
	for _, d := range databases {
		states[string(d.State)]++
	}
	return counts(states)
}

func counts(byName map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%s: %d", name, byName[name]))
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}
