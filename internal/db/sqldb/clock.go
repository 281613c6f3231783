package sqldb

import (
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// timedSteps caches the []int of a plan's steps that store the current time. Its keys
// are the dialect's name followed by the plan's key.
var timedSteps sync.Map

// withCurrentSeeds returns the plan, changed so that each run applies its seeds again if
// they store the current time. Finding those means parsing them, so a process that finds
// none tells the later ones.
func (d *Dialect) withCurrentSeeds(plan *migration.Plan) *migration.Plan {
	if !d.Clones || !plan.HasSeeds() {
		return plan
	}
	key := d.Name + plan.Key
	known, ok := timedSteps.Load(key)
	if !ok {
		var steps []int
		hint := state.Hint("no current time in " + key)
		if _, scanned := hint.Read(); scanned.IsZero() {
			if steps = plan.StepsThatStoreTime(d.Migration.Syntax); steps == nil && plan.Scope != migration.OneProcess {
				hint.Write(nil)
			}
		}
		known, _ = timedSteps.LoadOrStore(key, steps)
	}
	return plan.AppliedInEachRun(known.([]int))
}
