package inventory

import (
	"slices"
)

// How many unused templates and spares a server keeps.
const (
	maxTemplates = 16
	maxSpares    = 16
	// MaxSparesOfTemplate is also the most that a process makes ahead of its tests.
	MaxSparesOfTemplate = 4
)

// Excess returns the templates and spares that are over a server's limits. Those in use
// always stay. Of the others, the most recently used stay. Templates may take up to budget
// bytes in all, and so may spares. A template for which expired reports true stays only
// while it is in use.
func Excess(databases []Database, budget int64, expired func(Database) bool) (excess []Database) {
	databases = slices.Clone(databases)
	slices.SortStableFunc(databases, func(a, b Database) int { return b.Changed.Compare(a.Changed) })
	inUse := map[string]bool{} // by the template's name
	for _, d := range databases {
		inUse[d.Template] = inUse[d.Template] || d.InUse && d.State != Kept
	}
	templateBytes := map[string]int64{} // of those that stay
	var bytes int64
	for _, d := range databases {
		if d.State != Template {
			continue
		}
		fits := len(templateBytes) == 0 || len(templateBytes) < maxTemplates && bytes+d.Bytes <= budget
		if inUse[d.Name] || fits && !expired(d) {
			templateBytes[d.Name] = d.Bytes
			bytes += d.Bytes
		} else {
			excess = append(excess, d)
		}
	}
	spares, sparesOf := 0, map[string]int{}
	bytes = 0
	for _, d := range databases {
		if d.State != Spare || d.InUse {
			continue
		}
		size, hasTemplate := templateBytes[d.Template]
		if !hasTemplate || spares == maxSpares || sparesOf[d.Template] == MaxSparesOfTemplate || bytes+size > budget {
			excess = append(excess, d)
			continue
		}
		spares++
		sparesOf[d.Template]++
		bytes += size
	}
	return excess
}
