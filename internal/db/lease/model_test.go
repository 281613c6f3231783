package lease_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

var seeds = flag.Uint64("seeds", 1, "multiplies the number of scenarios that the model tests play")

const (
	// idleLimit is how long the package's goroutines may outlive the last lease.
	idleLimit = 250 * time.Millisecond
	// hangLimit is far more than any call needs on the fake clock.
	hangLimit = 2 * time.Minute
)

var (
	plain     = config{name: "no templates", stateless: true}
	cloning   = config{name: "templates", features: lease.Features{Templates: true}, fence: true, budget: 100 * templateBytes}
	resetting = config{name: "reset", features: lease.Features{Templates: true, Reset: true}, fence: true, budget: 100 * templateBytes}
	recycling = config{name: "recycle", features: cloning.features, recycles: true, fence: true, budget: 100 * templateBytes}
	existing  = config{name: "existing", features: lease.Features{Templates: true}, existing: true, budget: 100 * templateBytes}

	configs = []config{
		plain, cloning, resetting, recycling, existing,
		{name: "no templates, with state", fence: true},
		{name: "room for one template", features: cloning.features, fence: true, budget: templateBytes},
		{name: "rename, small budget", features: resetting.features, fence: true, rename: true, budget: 2 * templateBytes},
		{name: "existing, rename", features: resetting.features, fence: true, rename: true, existing: true, budget: 3 * templateBytes},
	}
)

func (c config) faults() []fault {
	if c.existing {
		return []fault{failBefore, failAfter, death}
	}
	return []fault{failBefore, failAfter, death, crash}
}

// A small scenario is played once for each of its calls and each fault. One fault
// may fail a test only if it hits a step that is not tried again.
func TestOneFaultAtAnyCallBreaksNoPromise(t *testing.T) {
	t.Parallel()
	for i, c := range configs {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for round := range *seeds {
				s := scenario{config: c, seed: round*uint64(len(configs)) + uint64(i), runs: 2, processes: 1, workers: 1, tests: 2}
				calls := s.play(t, "no fault", nil)
				for at := 1; at <= calls; at++ {
					for _, f := range c.faults() {
						s.play(t, fmt.Sprintf("%s at call %d", f, at), func(call int, _ string) fault {
							if call == at {
								return f
							}
							return noFault
						})
					}
				}
			}
		})
	}
}

func TestManyFaultsInACrowdBreakNoPromise(t *testing.T) {
	t.Parallel()
	for _, c := range configs {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for seed := range 4 * *seeds {
				s := scenario{config: c, seed: seed, runs: 2, processes: 2, workers: 3, tests: 4}
				s.play(t, "no fault", nil)
				s.manyFaults = true
				random := rand.New(rand.NewPCG(seed, 1))
				s.play(t, "random faults", func(int, string) fault {
					switch n := random.IntN(300); {
					case n < len(c.faults()):
						return c.faults()[n]
					case n < 30:
						return c.faults()[n%2]
					}
					return noFault
				})
			}
		})
	}
}

// scenario is some runs at once. Each has processes, in which workers run tests
// one after another. The seed decides what each test does.
type scenario struct {
	config
	seed                            uint64
	runs, processes, workers, tests int
	manyFaults                      bool // so any acquisition or release may fail
}

// model plays tests in a world, and checks what they are given.
type model struct {
	*world
	manyFaults bool
	released   []*fakeClient
	changes    []string // what tests that have ended did to a server's state
}

// play runs the scenario to its end, and returns how many calls its processes made.
func (s scenario) play(t *testing.T, faults string, inject func(int, string) fault) (calls int) {
	defer func() {
		if t.Failed() {
			t.Fatalf("in the scenario with seed %d and %s", s.seed, faults)
		}
	}()
	// The bubble also fails if any goroutine is left when it ends.
	synctest.Test(t, func(t *testing.T) {
		m := &model{world: newWorld(t, s.config, s.seed), manyFaults: s.manyFaults}
		m.inject = inject
		var runs sync.WaitGroup
		for r := range s.runs {
			runs.Go(func() {
				run := fmt.Sprint("run", r)
				var processes sync.WaitGroup
				for i := range s.processes {
					processes.Go(func() { m.playProcess(s, m.newProcess(run), r*s.processes+i) })
				}
				processes.Wait()
				m.reap(run)
			})
		}
		runs.Wait()
		m.locked(func() { calls, m.inject = m.calls, nil })
		m.checkLeftovers()
	})
	return calls
}

func (m *model) playProcess(s scenario, p *process, number int) {
	var workers sync.WaitGroup
	for i := range s.workers {
		random := rand.New(rand.NewPCG(s.seed, uint64(2+number*s.workers+i)))
		workers.Go(func() {
			for range s.tests {
				// Some pauses are long enough for the session to close.
				time.Sleep(time.Duration(random.IntN(4)*random.IntN(3)) * 40 * time.Millisecond)
				m.playTest(p, random, random.IntN(2) == 0)
			}
		})
	}
	workers.Wait()
	if (s.seed+uint64(number))%2 == 0 {
		p.die() // a test binary exits without waiting for the background
	}
	p.awaitIdle()
}

// awaitIdle checks that the process's sessions close in time.
func (p *process) awaitIdle() {
	time.Sleep(idleLimit)
	p.locked(func() {
		for _, s := range p.servers {
			for _, a := range s.sessions {
				if a.process == p && !a.closed {
					p.t.Errorf("a session is still open %v after the last lease", idleLimit)
				}
			}
		}
	})
}

// playTest is one test. If nested, it takes a second database while it holds the first.
func (m *model) playTest(p *process, random *rand.Rand, nested bool) {
	wanted := []lease.Schema{
		schema("a", lease.AllRuns), schema("a", lease.AllRuns), schema("a", lease.AllRuns), schema("b", lease.AllRuns),
		schema("b", lease.AllRuns), schema("c", lease.OneRun), schema(roleSchema, lease.AllRuns),
	}[random.IntN(7)]
	hasState := !m.existing && !m.stateless
	if wanted.Key == roleSchema && !hasState {
		wanted = schema("d", lease.AllRuns)
	}
	work, keep, spoil := time.Duration(random.IntN(20))*time.Millisecond, random.IntN(12) == 0, random.IntN(20) == 0 && hasState
	l := m.acquire(p, wanted)
	if l == nil {
		return
	}
	c := l.Client.(*fakeClient)
	if nested {
		m.playTest(p, random, false)
	}
	time.Sleep(work)
	change := fmt.Sprint("role of test ", random.Uint64())
	m.locked(func() {
		if !c.canConnect() && !p.dead() && !c.admin.server.stopped {
			m.t.Errorf("a test lost %s while it held it", l.Name)
		}
		if spoil {
			c.admin.server.state = append(c.admin.server.state, change)
			m.changes = append(m.changes, change)
		}
		if !p.dead() {
			c.database.holder = nil
		}
	})
	m.end(p, l, keep)
}

// acquire does what sqldb does, and returns nil if the test would get no lease.
func (m *model) acquire(p *process, wanted lease.Schema) *lease.Lease {
	var earlierChanges []string
	m.locked(func() { earlierChanges = slices.Clone(m.changes) })
	ctx, cancel := context.WithTimeout(p.ctx, hangLimit)
	defer cancel()
	l, err := p.manager.Acquire(ctx, p.source(""), wanted, showProgress)
	if errors.Is(err, lease.ErrApart) {
		if !m.features.Templates {
			return nil // it would start a dedicated server
		}
		if errors.Is(err, lease.ErrSpoiledBySchema) {
			m.checkError(p, "remembering", p.manager.RememberApart(ctx, p.source(""), wanted), "Find:")
		}
		key := "apart " + wanted.Key
		if wanted.Scope != lease.AllRuns {
			key += p.run // a server apart has one template
		}
		l, err = p.manager.Acquire(ctx, p.source(key), wanted, showProgress)
	}
	if m.checkError(p, "acquiring", err, "Find:", "Apply:", "Retire:"); err != nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c := l.Client.(*fakeClient)
	if p.dead() {
		return l
	}
	if d := c.database; d.schema != wanted.Key || d.dirty || d.sealed || d.kept || d.holder != nil {
		m.t.Errorf("a test of schema %s got %s, which is not fresh: %+v", wanted.Key, l.Name, d)
	}
	for _, item := range c.admin.server.state {
		if slices.Contains(earlierChanges, item) {
			m.t.Errorf("a test got a server that has the %s", item)
		}
	}
	if wanted.Key == roleSchema && !slices.Contains(c.admin.server.state, "role app") {
		m.t.Error("a test's server lacks the role that its schema makes")
	}
	c.database.holder, c.database.dirty = p, true
	m.checkShutOut()
	return l
}

func (m *model) end(p *process, l *lease.Lease, keep bool) {
	c := l.Client.(*fakeClient)
	ctx, cancel := context.WithTimeout(p.ctx, hangLimit)
	defer cancel()
	if keep {
		if err := l.Keep(ctx); err == nil {
			m.locked(func() { c.database.kept = true })
		} else if !errors.Is(err, errStopped) {
			m.checkError(p, "keeping", err, "Swap kept:")
		}
		return
	}
	for range 2 { // a cleanup may be repeated
		err := l.Release(ctx)
		if m.checkError(p, "releasing", err); err == nil {
			m.locked(func() {
				m.released = append(m.released, c)
				m.checkShutOut()
			})
		}
	}
}

func (m *model) checkShutOut() {
	for _, c := range m.released {
		// A changed server may refuse a drop. It is then retired, so no later test is on it.
		s := c.admin.server
		if abandoned := s.retired && len(s.state) > 1; c.canConnect() && !abandoned {
			m.t.Errorf("a client can connect to %s after its release", c.name)
		}
	}
}

// checkError accepts an injected failure of one of the operations in final, which
// are not tried again. With many faults, it accepts any failure that they explain.
func (m *model) checkError(p *process, doing string, err error, final ...string) {
	switch {
	case err == nil || p.dead():
	case errors.Is(err, lease.ErrContended): // the caller starts a dedicated server
	case errors.Is(err, context.DeadlineExceeded):
		m.t.Errorf("%s hung: %v", doing, err)
	case m.manyFaults && (errors.Is(err, errInjected) || errors.Is(err, errStopped)):
	case errors.Is(err, errInjected) && slices.ContainsFunc(final, func(op string) bool { return strings.Contains(err.Error(), op) }):
	default:
		m.t.Errorf("%s: %v", doing, err)
	}
}

// checkLeftovers lets one more process open a session on each server, after all
// runs have been reaped. Only what later runs can use, or what was kept, may remain.
func (m *model) checkLeftovers() {
	if m.existing {
		time.Sleep(2 * time.Hour) // with no reaper, a run's templates expire
	}
	p := m.newProcess("last run")
	if l := m.acquire(p, schema("a", lease.AllRuns)); l != nil {
		m.locked(func() { l.Client.(*fakeClient).database.holder = nil })
		m.end(p, l, false)
	}
	p.awaitIdle()
	// A session that leases nothing sweeps, and adds no spares of its own.
	inUse := slices.DeleteFunc(slices.Clone(m.servers), func(s *fakeServer) bool { return s.retired || s.stopped })
	for _, s := range inUse {
		m.checkError(p, "sweeping", p.manager.RememberApart(p.ctx, p.source(s.key), schema("unused", lease.AllRuns)))
	}
	p.awaitIdle()
	for _, s := range inUse {
		m.checkLimits(s)
	}
}

func (w *world) checkLimits(s *fakeServer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range s.databases {
		if _, listed := s.entryOf(name); !listed && name != foreignName {
			w.t.Errorf("%s has no entry in the ledger", name)
		}
	}
	count, sparesOf := map[inventory.State]int64{}, map[string]int{}
	for _, e := range s.entries {
		count[e.State]++
		switch e.State {
		case inventory.Memo, inventory.Kept:
		case inventory.Template, inventory.Spare:
			if d := s.databases[e.Name]; d == nil || d.dirty || e.Run != "" {
				w.t.Errorf("the entry %+v has ended with its run, or has no fresh database: %+v", e, d)
			}
		default:
			w.t.Errorf("left over: %+v", e)
		}
		if e.State == inventory.Spare {
			if sparesOf[e.Template]++; sparesOf[e.Template] > inventory.MaxSparesOfTemplate || s.databases[e.Template] == nil {
				w.t.Errorf("the spare %s is one too many, or has no template", e.Name)
			}
		}
	}
	if most := w.budget / templateBytes; count[inventory.Template] > most || count[inventory.Spare] > most {
		w.t.Errorf("the server has room for %d templates and as many spares, and holds %v", most, count)
	}
}

func showProgress(status func() string) func() {
	status()
	return func() {}
}
