package sharedserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// Trim brings the server back within its limits after a run has ended. left is what the
// Reap script printed for that run. Trim assigns the excess databases to that run and then
// reaps it again. So if the caller dies halfway, the run's next reaper finishes the job.
func (s Server) Trim(ctx context.Context, runID string, left []byte) error {
	databases, err := s.parse(left)
	if err != nil || s.scripts.Discard == "" {
		return err
	}
	var excess []string
	for _, d := range slices.Concat(abandoned(databases), inventory.Excess(databases, s.budget, func(inventory.Database) bool { return false })) {
		excess = append(excess, fmt.Sprintf("'%s@%d'", d.Name, d.Changed.UnixMicro()))
	}
	if len(excess) == 0 {
		return nil
	}
	for chunk := range slices.Chunk(excess, 1000) { // an argument may have 128 kB
		if _, err := OnServer(ctx, s.engine, s.ID, []string{"sh", "-c", s.scripts.Discard, "discard", runID, strings.Join(chunk, ",")}); err != nil {
			return fmt.Errorf("discarding the templates and spares that are over its limits: %w", err)
		}
	}
	_, err = OnServer(ctx, s.engine, s.ID, s.scripts.ReapCommand(runID))
	return err
}

// abandoned returns the databases that other runs handed over as they ended, and that no
// process has taken.
func abandoned(databases []inventory.Database) []inventory.Database {
	return slices.DeleteFunc(slices.Clone(databases), func(d inventory.Database) bool {
		return d.InUse || !d.State.CanBeHandedOver()
	})
}
