package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// What a server keeps of the databases that no process is using.
const (
	maxTemplates = 16
	maxSpares    = 16
	// MaxSparesOfTemplate is also the most that a process makes ahead of its tests.
	MaxSparesOfTemplate = 4
)

// Excess returns the templates and spares that are over a server's limits. What
// is in use stays, and of the rest what was used most recently. Templates may
// take budget bytes, and spares as many again. A template for which expired
// reports true stays only while it is in use.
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

// Trim brings the server back within its limits after a run has ended. left is
// what the Reap script printed for that run. The excess is handed to the run and
// reaped with it, so if the caller dies, the run's next reaper finishes the job.
func (s Server) Trim(ctx context.Context, runID string, left []byte) error {
	databases, err := s.parse(left)
	if err != nil || s.scripts.Discard == "" {
		return err
	}
	var doomed []string
	for _, d := range Excess(databases, s.budget, func(Database) bool { return false }) {
		doomed = append(doomed, fmt.Sprintf("'%s@%d'", d.Name, d.Changed.UnixMicro()))
	}
	if len(doomed) == 0 {
		return nil
	}
	for chunk := range slices.Chunk(doomed, 1000) { // an argument may have 128 kB
		if _, err := OnServer(ctx, s.engine, s.ID, []string{"sh", "-c", s.scripts.Discard, "discard", runID, strings.Join(chunk, ",")}); err != nil {
			return fmt.Errorf("discarding the templates and spares that are over its limits: %w", err)
		}
	}
	_, err = OnServer(ctx, s.engine, s.ID, s.scripts.ReapCommand(runID))
	return err
}
