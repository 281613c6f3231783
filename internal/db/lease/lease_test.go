package lease_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

var schemaA, schemaB = schema("a", lease.AllRuns), schema("b", lease.AllRuns)

// inProcess runs test in a bubble, with the first process of a new world.
func inProcess(t *testing.T, c config, test func(*testing.T, *process)) {
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t, c, 0).newProcess("run")
		defer p.awaitIdle()
		test(t, p)
	})
}

func (p *process) tryAcquire(s lease.Schema) (*lease.Lease, error) {
	ctx, cancel := context.WithTimeout(p.ctx, hangLimit)
	defer cancel()
	return p.manager.Acquire(ctx, p.source(""), s, showProgress)
}

func (p *process) acquire(s lease.Schema) *lease.Lease {
	p.t.Helper()
	l, err := p.tryAcquire(s)
	if err != nil {
		p.t.Fatalf("Acquire: %v", err)
	}
	return l
}

func (p *process) release(leases ...*lease.Lease) {
	p.t.Helper()
	for _, l := range leases {
		if err := l.Release(p.ctx); err != nil {
			p.t.Errorf("Release: %v", err)
		}
	}
}

// fail makes every call of these operations fail, and no others.
func (w *world) fail(f fault, ops ...string) {
	w.locked(func() {
		w.inject = func(_ int, op string) fault {
			if slices.Contains(ops, op) {
				return f
			}
			return noFault
		}
	})
}

func (w *world) heal() { w.fail(noFault) }

func adminOf(l *lease.Lease) *fakeAdmin { return l.Client.(*fakeClient).admin }

func exists(l *lease.Lease) (found bool) {
	a := adminOf(l)
	a.locked(func() { found = a.server.databases[l.Name] != nil })
	return found
}

func TestARepeatedReleaseLeavesTheNextTestsDatabaseAlone(t *testing.T) {
	t.Parallel()
	inProcess(t, resetting, func(t *testing.T, p *process) {
		first := p.acquire(schemaA)
		var releases sync.WaitGroup
		p.release(first)
		var held []*lease.Lease
		for len(held) == 0 || held[len(held)-1].Name != first.Name {
			if held = append(held, p.acquire(schemaA)); len(held) > 20 {
				t.Fatal("the released database was never leased again")
			}
		}
		for range 2 {
			releases.Go(func() { p.release(first) })
		}
		releases.Wait()
		if err := first.Keep(p.ctx); err == nil {
			t.Error("Keep succeeded after Release")
		}
		time.Sleep(time.Second)
		if !exists(first) {
			t.Error("the database was dropped under its second test")
		}
		p.release(held...)
	})
}

func TestAFailedReleaseCanBeRepeatedAfterItsSessionHasClosed(t *testing.T) {
	t.Parallel()
	inProcess(t, existing, func(t *testing.T, p *process) {
		l := p.acquire(schemaA)
		p.fail(failBefore, "Drop")
		if err := l.Release(p.ctx); !errors.Is(err, errInjected) || !l.Ended() {
			t.Errorf("Release gave %v, want the drop's error", err)
		}
		p.awaitIdle()
		p.heal()
		if p.release(l); exists(l) {
			t.Error("the database is still there")
		}
	})
}

func TestARepeatedReleaseSucceedsOnceTheServerIsGone(t *testing.T) {
	t.Parallel()
	inProcess(t, plain, func(t *testing.T, p *process) {
		l := p.acquire(schemaA)
		p.fail(failBefore, "Drop")
		if err := l.Release(p.ctx); !errors.Is(err, errInjected) {
			t.Errorf("Release gave %v, want the drop's error", err)
		}
		p.awaitIdle()
		p.locked(adminOf(l).server.stop)
		p.release(l)
	})
}

func TestAFailedBackgroundDropRetiresTheServerAndWarnsTheNextLease(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		running, used := p.acquire(schemaA), p.acquire(schemaA)
		p.fail(failBefore, "Drop")
		p.release(used)
		time.Sleep(time.Minute)
		p.heal()
		next, last := p.acquire(schemaA), p.acquire(schemaA)
		if len(next.Warnings) != 1 || !strings.Contains(next.Warnings[0].Error(), used.Name) || len(last.Warnings) > 0 {
			t.Errorf("the next leases have the warnings %v and %v, want one that names %s", next.Warnings, last.Warnings, used.Name)
		}
		if old := adminOf(used).server; !old.retired || adminOf(next).server == old {
			t.Error("the server that has the used database is still in use")
		}
		p.release(running, next, last)
	})
}

func TestALeftoverOnAnExistingServerGivesWarningsUntilItCanBeDropped(t *testing.T) {
	t.Parallel()
	inProcess(t, existing, func(t *testing.T, p *process) {
		killed := p.newProcess("killed")
		left := killed.acquire(schemaA)
		killed.die()
		defer left.Release(killed.ctx) //nolint:errcheck // only ends its goroutines
		p.fail(failBefore, "Drop")
		l := p.acquire(schemaA)
		if !errors.Is(errors.Join(l.Warnings...), errInjected) {
			t.Errorf("the warnings are %v, want the drop's error", l.Warnings)
		}
		p.heal()
		p.release(l)
		p.awaitIdle()
		if p.release(p.acquire(schemaA)); exists(left) {
			t.Error("the next session did not drop the leftover")
		}
	})
}

func TestAFailedStartReachesTheCallerAndIsNotRemembered(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		p.fail(failBefore, "Find")
		if _, err := p.tryAcquire(schemaA); !errors.Is(err, errInjected) {
			t.Errorf("Acquire gave %v, want the start's error", err)
		}
		p.heal()
		p.release(p.acquire(schemaA))
	})
}

func TestALostServerIsExplainedAndReplaced(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		first := p.acquire(schemaA)
		if err := first.ServerExit(p.ctx); err != nil {
			t.Errorf("ServerExit of a running server gave %v", err)
		}
		p.locked(adminOf(first).server.stop)
		if err := first.ServerExit(p.ctx); !errors.Is(err, errExit) {
			t.Errorf("ServerExit gave %v, want why the server stopped", err)
		}
		second := p.acquire(schemaA)
		if len(p.lost) != 2 || !errors.Is(p.lost[1], errExit) {
			t.Errorf("servers were started for the reasons %v, want a second one for the exit", p.lost)
		}
		p.release(first, second)
	})
}

func TestAChangedStateRetiresTheServerWhileItsLeasesGoOn(t *testing.T) {
	t.Parallel()
	inProcess(t, resetting, func(t *testing.T, p *process) {
		running := p.acquire(schemaA)
		old := adminOf(running).server
		p.locked(func() { old.state = append(old.state, "role intruder\tdigest") })
		next := p.acquire(schemaA)
		if spoiled, _ := errors.AsType[lease.SpoiledError](p.lost[len(p.lost)-1]); !old.retired || spoiled.Changes != "role intruder" {
			t.Errorf("retired is %v and the reasons are %v, want a new server because of the role", old.retired, p.lost)
		}
		time.Sleep(time.Minute)
		p.locked(func() {
			if !running.Client.(*fakeClient).canConnect() || adminOf(running).closed {
				t.Error("the running test lost its database or its session")
			}
		})
		if p.release(running, next); adminOf(next).server == old {
			t.Error("the next test got the changed server")
		}
	})
}

func TestAChangedAdminPasswordRetiresASharedServerAndFailsNoTest(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		first := p.acquire(schemaA)
		p.locked(func() { adminOf(first).server.refusing = true })
		next := p.acquire(schemaA)
		if p.release(first, next); !adminOf(first).server.retired {
			t.Error("the server was not retired")
		}
	})
}

func TestAServerThatATestMadeReadOnlyIsRetiredAtOnceAndFailsNoTest(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		l := p.acquire(schemaA)
		s := adminOf(l).server
		p.locked(func() { s.state = append(s.state, "setting read_only") })
		p.fail(failBefore, "Fence", "Drop")
		began := time.Now()
		if p.release(l); !s.retired || time.Since(began) > 10*time.Millisecond {
			t.Errorf("after %v, retired is %v, want true with no pause for a retry", time.Since(began), s.retired)
		}
	})
}

func TestAWaiterLeavesAtItsOwnDeadline(t *testing.T) {
	t.Parallel()
	for _, op := range []string{"Find", "Connect", "Apply", "Clone"} {
		for _, sameProcess := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, same process %v", op, sameProcess), func(t *testing.T) {
				inProcess(t, cloning, func(t *testing.T, p *process) {
					p.slow = map[string]time.Duration{op: 10 * time.Second}
					var patient sync.WaitGroup
					defer patient.Wait()
					patient.Go(func() { p.release(p.acquire(schemaA)) })
					time.Sleep(time.Second)
					hasty := p
					if !sameProcess {
						hasty = p.newProcess("other")
					}
					ctx, cancel := context.WithTimeout(p.ctx, time.Second)
					defer cancel()
					began := time.Now()
					_, err := hasty.manager.Acquire(ctx, hasty.source(""), schemaA, showProgress)
					if waited := time.Since(began); !errors.Is(err, context.DeadlineExceeded) || waited != time.Second {
						t.Errorf("Acquire gave %v after %v, want its deadline after 1s", err, waited)
					}
				})
			})
		}
	}
}

func TestAWaiterBuildsTheTemplateIfTheFirstTestEndsInItsSchema(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		panicking := schemaA
		panicking.Apply = func(context.Context, lease.Admin, string) error {
			time.Sleep(time.Minute)
			panic("a migration's code")
		}
		go func() {
			defer func() { _ = recover() }()
			_, _ = p.tryAcquire(panicking)
		}()
		time.Sleep(time.Second)
		l := p.acquire(schemaA)
		if got := l.Client.(*fakeClient).database.schema; got != schemaA.Key {
			t.Errorf("the database has the schema %q", got)
		}
		p.release(l)
	})
}

// A running lease keeps the builder's session alive, so its entry is never a dead session's.
func TestAFailedBuildThatCannotBeTidiedBlocksNobody(t *testing.T) {
	t.Parallel()
	for _, op := range []string{"Swap used", "Drop"} {
		t.Run(op, func(t *testing.T) {
			inProcess(t, existing, func(t *testing.T, p *process) {
				running := p.acquire(schemaA)
				p.fail(failBefore, "Apply", "Remove", op)
				if _, err := p.tryAcquire(schemaB); !errors.Is(err, errInjected) {
					t.Errorf("Acquire gave %v, want the schema's error", err)
				}
				p.heal()
				p.release(p.acquire(schemaB), running)
			})
		})
	}
}

func TestACloneThatAppearsAfterItsEntryWasSweptIsDropped(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		p.slow = map[string]time.Duration{"Clone": time.Second}
		l := p.acquire(schemaA) // and a spare is under way
		time.Sleep(100 * time.Millisecond)
		p.locked(func() { adminOf(l).seemsDead = true })
		other := p.newProcess("other")
		if err := other.manager.RememberApart(p.ctx, other.source(""), schemaB); err != nil { // its session sweeps
			t.Fatal(err)
		}
		time.Sleep(2 * time.Second)
		p.release(l)
		p.awaitIdle()
		p.checkLimits(adminOf(l).server)
	})
}

func TestASchemaThatCannotBeClonedIsAppliedForEachTest(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		first := p.acquire(schemaA)
		p.locked(func() { adminOf(first).server.cloneErr = lease.ErrNoClone })
		for range 2 {
			l := p.acquire(schemaB)
			if got := l.Client.(*fakeClient).database.schema; got != schemaB.Key {
				t.Errorf("the database has the schema %q", got)
			}
			p.release(l)
		}
		p.locked(func() { adminOf(first).server.sealErr = lease.ErrNeedsStart })
		_, err := p.tryAcquire(schema("c", lease.AllRuns))
		if _, permanent := errors.AsType[lease.PermanentError](err); !permanent || !errors.Is(err, lease.ErrNeedsStart) {
			t.Errorf("Acquire gave %v, want ErrNeedsStart as a permanent error", err)
		}
		p.release(first)
	})
}

func TestOtherProcessesLearnThatASchemaNeedsAServerApart(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		applied := 0
		serverWide := schemaA
		serverWide.Apply = func(context.Context, lease.Admin, string) error {
			applied++
			return lease.ErrApart
		}
		for _, q := range []*process{p, p.newProcess("other")} {
			if _, err := q.tryAcquire(serverWide); !errors.Is(err, lease.ErrApart) {
				t.Errorf("Acquire gave %v, want ErrApart", err)
			}
		}
		if applied != 1 || p.servers[0].retired {
			t.Errorf("the schema was tried %d times and retired is %v, want once and false", applied, p.servers[0].retired)
		}
	})
}

func TestAMarkedDatabaseOutlivesItsProcessByADayOnAnExistingServer(t *testing.T) {
	t.Parallel()
	inProcess(t, existing, func(t *testing.T, p *process) {
		killed := p.newProcess("killed")
		passed, crashed := killed.acquire(schemaA), killed.acquire(schemaA)
		if err := errors.Join(passed.MarkKept(p.ctx), crashed.MarkKept(p.ctx), passed.Release(p.ctx)); err != nil || exists(passed) {
			t.Errorf("a marked database was not released: %v", err)
		}
		killed.die()
		_ = crashed.Release(killed.ctx) // only ends its goroutines
		for _, want := range []bool{true, false} {
			time.Sleep(13 * time.Hour)
			if p.release(p.acquire(schemaA)); exists(crashed) != want {
				t.Errorf("the kept database exists: %v, want %v", !want, want)
			}
		}
	})
}

func TestAProcessThatIsNeverIdleDoesNotHoardTemplates(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		running := p.acquire(schemaA)
		for i := range 40 {
			p.release(p.acquire(schema(fmt.Sprint(i), lease.AllRuns)))
		}
		time.Sleep(time.Second)
		count := map[inventory.State]int{}
		p.locked(func() {
			for _, e := range adminOf(running).server.entries {
				count[e.State]++
			}
		})
		// The limit is 16, and the running test's template stays besides.
		if count[inventory.Template] > 17 {
			t.Errorf("after 40 schemas the server holds %v", count)
		}
		p.release(running)
	})
}

func TestATestThatLosesServerAfterServerIsToldToStartItsOwn(t *testing.T) {
	t.Parallel()
	inProcess(t, cloning, func(t *testing.T, p *process) {
		first := p.acquire(schemaA) // which shows that the schema is harmless
		p.release(first)
		// From now on, a neighbour changes each server while the schema is being applied.
		spoil := func(s *fakeServer) { p.locked(func() { s.state = append(s.state, "role neighbour") }) }
		spoil(adminOf(first).server)
		slow := schemaA
		slow.Apply = func(ctx context.Context, admin lease.Admin, name string) error {
			spoil(admin.(*fakeAdmin).server)
			return schemaA.Apply(ctx, admin, name)
		}
		if _, err := p.tryAcquire(slow); !errors.Is(err, lease.ErrContended) || len(p.servers) != 3 {
			t.Errorf("after %d servers the error is %v, want ErrContended after 3", len(p.servers), err)
		}
	})
}
