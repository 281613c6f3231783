package migration

import (
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A seed may store the current time, as for a token that expires in an hour. Its
// template must not last from one run to the next, or later tests would get old times.

// migrationsStep returns the first step that runs migrations, or else the first step.
func (p *Plan) migrationsStep() int {
	return max(slices.IndexFunc(p.steps, func(s step) bool { return s.isFolder || s.code != nil }), 0)
}

// isSeed reports whether a step is SQL other than the migrations folder. The times that
// the folder stores may be old, since in a real database too it was applied long ago.
func (p *Plan) isSeed(step int) bool {
	return p.steps[step].code == nil && (!p.steps[step].isFolder || step != p.migrationsStep())
}

// HasSeeds reports whether [Plan.StepsThatStoreTime] could find any step. It parses no SQL.
func (p *Plan) HasSeeds() bool {
	for step := range p.steps {
		if p.isSeed(step) {
			return true
		}
	}
	return false
}

// StepsThatStoreTime returns the seeds that may write the current time into rows. It
// parses them. A plan that cannot be parsed has none, and Apply reports why.
func (p *Plan) StepsThatStoreTime(syntax sqlscript.Syntax) (found []int) {
	steps, _ := p.scripts(syntax, standInName)
	for step, scripts := range steps {
		var u unit
		for i := 0; p.isSeed(step) && i < len(scripts); i++ {
			_ = u.inspect(&scripts[i], syntax)
		}
		if u.traits&storesTime != 0 {
			found = append(found, step)
		}
	}
	return found
}

// AppliedInEachRun returns the plan with the scope [OneRun] for the given steps. Its key
// is the same, and the steps before them still keep their template between runs.
func (p *Plan) AppliedInEachRun(steps []int) *Plan {
	if len(steps) == 0 {
		return p
	}
	changed := slices.Clone(p.steps)
	for _, step := range steps {
		changed[step].scope = OneRun
	}
	return newPlan(changed...)
}
