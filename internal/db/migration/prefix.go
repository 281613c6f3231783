package migration

import (
	"errors"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// ErrCannotResume says that applying the rest of a plan to a prefix might not give
// the database that the whole plan gives. The caller must discard the database.
var ErrCannotResume = errors.New("the folder cannot be continued from its earlier files")

// A Prefix is a plan's first steps, of which the last may be only the first files of
// a folder. It has the key that it would have as a schema of its own, so the template
// of a folder is found again after a file has been added.
type Prefix struct {
	*Plan
	// Reusable says that other schemas are likely to start with it, so it is worth a
	// template even if no test has asked for one.
	Reusable bool
}

// A unit is one file of a plan, or one step that is code. Prefixes end between units.
type unit struct {
	step, file int
	traits     traits
	// names are those of the temporary tables, prepared statements and variables that it makes.
	names []string
	// runsLater is its statements that may run again in another session: definitions of
	// routines, and settings that are replayed.
	runsLater []string
	// needsNext says that a later file of its folder mentions a name that the session has by now.
	needsNext bool
}

// Prefixes returns the prefixes that [Plan.ApplyAfter] can continue, the shortest first.
// It parses every file. A plan that cannot be parsed has none, and Apply reports why.
func (p *Plan) Prefixes(syntax sqlscript.Syntax) []Prefix {
	if len(p.steps) == 0 || len(p.steps) == 1 && len(p.steps[0].files) <= 1 {
		return nil
	}
	units, err := p.units(syntax)
	if err != nil {
		return nil
	}
	// The first step that runs migrations is usually what several seeds have in common.
	migrations := p.migrationsStep()
	var prefixes []Prefix
	var before traits
	for i, last := range units[:len(units)-1] {
		before = before.then(last.traits)
		endsStep := units[i+1].step != last.step
		if endsStep {
			before &^= leavesSession
		}
		if !p.canResume(before, units[:i+1], units[i+1:]) {
			continue
		}
		reusable := endsStep && (last.step == migrations || last.step == len(p.steps)-2)
		prefixes = append(prefixes, Prefix{p.through(last), reusable})
	}
	return prefixes
}

// canResume reports whether applying rest to a copy of a database that has done gives
// what applying both gives. before is the traits of done.
func (p *Plan) canResume(before traits, done, rest []unit) bool {
	last := done[len(done)-1]
	var inFolder, after traits
	for _, u := range rest {
		if after |= u.traits; u.step == last.step {
			inFolder |= u.traits
		}
	}
	switch {
	case before&(storesName|setsNamedDatabase) != 0, before&runsCode != 0 && after&storesName != 0:
		return false
	case before&switchesDatabase == 0 && after&switchesDatabase != 0:
		return false // the switch changes what the earlier statements mean; see dumpedDatabase
	case rest[0].step != last.step:
		return true // each step has a session of its own
	case last.needsNext, before&(leavesSession|definesSessionChange) != 0, inFolder&(readsSession|namesVersionTable) != 0:
		return false
	}
	// A tool that keeps one folder's history leaves alone a table that an earlier step
	// has filled. Afterwards, we could not tell whose rows it holds.
	folder := p.steps[last.step]
	if folder.table.table == "" || versionTables[folder.tool].manyFolders {
		return true
	}
	useOf := tableUseFinder(folder.table.table)
	return !slices.ContainsFunc(p.steps[:last.step], func(s step) bool {
		return s.code != nil || s.table.table == folder.table.table ||
			slices.ContainsFunc(s.files, func(f file) bool { return useOf(s.values.apply(f.text)) != unmentioned })
	})
}

func (p *Plan) units(syntax sqlscript.Syntax) (units []unit, err error) {
	steps, err := p.scripts(syntax, standInName)
	if err != nil {
		return nil, err
	}
	for i, scripts := range steps {
		if p.steps[i].code != nil {
			units = append(units, unit{step: i, traits: runsCode})
		}
		for j := range scripts {
			u := unit{step: i, file: j}
			if err := u.inspect(&scripts[j], syntax); err != nil {
				return nil, err
			}
			units = append(units, u)
		}
	}
	p.followNames(units)
	return units, nil
}

// followNames keeps each file that makes named session state together with the later files
// that mention it. Any of them might use it through a routine that mentions it.
func (p *Plan) followNames(units []unit) {
	var runsLater []string
	for _, u := range units {
		runsLater = append(runsLater, u.runsLater...)
	}
	for i, u := range units {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(u.names))) {
			useOf, step := tableUseFinder(name), p.steps[u.step]
			mentions := func(sql string) bool { return useOf(sql) != unmentioned }
			if slices.ContainsFunc(runsLater, mentions) {
				units[i].traits |= leavesSession
			}
			last := len(step.files) - 1
			for last > u.file && !mentions(step.values.apply(step.files[last].text)) {
				last--
			}
			for j := range last - u.file {
				units[i+j].needsNext = true
			}
		}
	}
}

// through returns the prefix that ends with last.
func (p *Plan) through(last unit) *Plan {
	steps := slices.Clone(p.steps[:last.step+1])
	if s := &steps[last.step]; s.isFolder {
		s.key, s.files, s.fileKeys = s.fileKeys[last.file], s.files[:last.file+1], s.fileKeys[:last.file+1]
	}
	return newPlan(steps...)
}

// ShortestWith returns the shortest of p and its [Plan.Prefixes] that has all the
// statements that match. It returns nil if none matches.
func (p *Plan) ShortestWith(syntax sqlscript.Syntax, matches func(statement string) bool) *Plan {
	steps, err := p.scripts(syntax, standInName)
	if err != nil {
		return nil // Apply reports it
	}
	for i, scripts := range slices.Backward(steps) {
		for j := range slices.Backward(scripts) {
			for st, err := range scripts[j].split(syntax) {
				if err == nil && st.SwitchesTo == "" && matches(st.SQL) {
					return p.shortestThrough(syntax, i, j)
				}
			}
		}
	}
	return nil
}

func (p *Plan) shortestThrough(syntax sqlscript.Syntax, step, file int) *Plan {
	for _, prefix := range p.Prefixes(syntax) {
		if last := len(prefix.steps) - 1; last > step || last == step && len(prefix.steps[last].files) > file {
			return prefix.Plan
		}
	}
	return p
}
