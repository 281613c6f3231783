package service_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func ids(records iter.Seq2[string, note]) []string {
	all := []string{}
	for id := range records {
		all = append(all, id)
	}
	return all
}

// model is what a collection should hold, kept the plain way.
type model struct {
	order []string
	notes map[string]note
}

func (m model) check(d driver, tx *service.Tx) {
	d.Helper()
	only := func(ids []string, keep func(string) bool) []string {
		return slices.DeleteFunc(append([]string{}, ids...), func(id string) bool { return !keep(id) })
	}
	backward := append([]string{}, m.order...)
	slices.Reverse(backward)
	for what, pair := range map[string][2][]string{
		"All":      {ids(notes.All(tx)), m.order},
		"Backward": {ids(notes.Backward(tx)), backward},
		"Prefix":   {ids(notes.Prefix(tx, "1")), only(slices.Sorted(maps.Keys(m.notes)), func(id string) bool { return strings.HasPrefix(id, "1") })},
		"Index":    {ids(notesByTag.All(tx, "t1")), only(m.order, func(id string) bool { return slices.Contains(m.notes[id].Tags, "t1") })},
	} {
		if !slices.Equal(pair[0], pair[1]) {
			d.Fatalf("%s gave %v, want %v", what, pair[0], pair[1])
		}
	}
	for id, want := range m.notes {
		if got, _ := notes.Get(tx, id); got.Text != want.Text {
			d.Fatalf("note %s is %v, want %v", id, got, want)
		}
	}
	d.equal("Len", notes.Len(tx), len(m.notes))
}

func TestCollectionsMatchAModelThroughCommitsAndRollbacks(t *testing.T) {
	t.Parallel()
	d, random := drive(t, frozen), rand.New(rand.NewPCG(1, 2))
	current, views := model{notes: map[string]note{}}, map[*service.Tx]model{}
	rollback := errors.New("rollback")
	for round := range 300 {
		next := model{slices.Clone(current.order), maps.Clone(current.notes)}
		err := d.rt.Instance().Update(func(tx *service.Tx) error {
			for range random.IntN(12) {
				id := strconv.Itoa(random.IntN(400))
				_, had := next.notes[id]
				if random.IntN(3) == 0 {
					d.equal("Delete", notes.Delete(tx, id), had)
					delete(next.notes, id)
					next.order = slices.DeleteFunc(next.order, func(other string) bool { return other == id })
					continue
				}
				next.notes[id] = note{strconv.Itoa(round), []string{fmt.Sprint("t", random.IntN(3)), fmt.Sprint("t", random.IntN(12))}}
				if notes.Put(tx, id, next.notes[id]); !had {
					next.order = append(next.order, id)
				}
			}
			next.check(d, tx)
			return []error{nil, nil, rollback}[random.IntN(3)]
		})
		if err == nil {
			current = next
		}
		views[d.rt.Instance().View()] = current
	}
	for view, was := range views {
		was.check(d, view)
	}
}

func TestALoopMayWriteToItsCollection(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.update(func(tx *service.Tx) {
		for i := range 200 {
			notes.Put(tx, strconv.Itoa(i), note{})
		}
		visited := 0
		for id := range notes.All(tx) {
			n, _ := strconv.Atoi(id)
			notes.Delete(tx, strconv.Itoa(n+1))
			notes.Put(tx, "copy of "+id, note{})
			visited++
		}
		d.equal("records visited", visited, 100)
	})
}

func TestARollbackLeavesNoTrace(t *testing.T) {
	t.Parallel()
	d, clean := drive(t, frozen), drive(t, frozen)
	func() {
		defer func() { d.equal("the panic", recover(), "oops") }()
		d.update(func(tx *service.Tx) {
			notes.Put(tx, tx.NewID(), note{Text: "lost"})
			tx.OnCommit(func() { t.Error("OnCommit ran") })
			tx.Accept()
			panic("oops")
		})
	}()
	d.equal("the next note", d.want(201, create), clean.want(201, create))
	d.equal("the notes", d.texts(), "milk")
}

func TestAViewCannotWrite(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	defer func() { d.contains(fmt.Sprint(recover()), "outside Update") }()
	notes.Put(d.rt.Instance().View(), "id", note{})
}

func TestAWatcherGetsEveryChangeAfterItsCall(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	var one, all *service.Watcher[note]
	d.update(func(tx *service.Tx) {
		notes.Put(tx, "a", note{Text: "early"})
		one, all = notes.Watch(tx, "a"), notes.Watch(tx, "")
		notes.Put(tx, "a", note{Text: "brief"})
		notes.Put(tx, "b", note{Text: "other"})
		notes.Delete(tx, "a")
	})
	d.must(d.rt.Reset())
	for watcher, want := range map[*service.Watcher[note]]string{one: "brief false,brief true,", all: "brief false,other false,brief true,"} {
		got := ""
		change, err := watcher.Next(t.Context())
		for ; err == nil; change, err = watcher.Next(t.Context()) {
			got += fmt.Sprint(change.Value.Text, " ", change.Deleted, ",")
		}
		d.equal("the changes", got, want)
		d.equal("the reset ended it", errors.Is(err, service.ErrEnded), true)
	}
}

func TestAWatcherThatStopsReadingFailsInsteadOfGrowing(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	var watcher *service.Watcher[note]
	d.update(func(tx *service.Tx) {
		watcher = notes.Watch(tx, "a")
		for range 70_000 {
			notes.Put(tx, "a", note{})
		}
	})
	read := 0
	_, err := watcher.Next(t.Context())
	for ; err == nil; _, err = watcher.Next(t.Context()) {
		read++
	}
	d.equal("changes read", read, 65_536)
	d.contains(err.Error(), "too far behind")
}

func TestAnInstanceTakesItsLiveThingsWithIt(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*service.Runtime) error{
		"reset":    (*service.Runtime).Reset,
		"checkout": func(rt *service.Runtime) error { return rt.Checkout("main", "cp_00000001") },
		"restore":  func(rt *service.Runtime) error { return rt.Restore("saved") },
		"close":    (*service.Runtime).Close,
	} {
		t.Run(name, func(t *testing.T) {
			d := drive(t, frozen)
			d.admin(201, `POST /snapshots {"name":"saved"}`)
			ended := service.NewLive(func(in *service.Instance) *bool {
				flag := new(bool)
				in.OnEnd(func() { *flag = errors.Is(in.Update(func(*service.Tx) error { return nil }), service.ErrEnded) })
				return flag
			})
			other, err := d.rt.Namespace("other")
			d.must(err)
			in := d.rt.Instance()
			flag, returned := ended.Of(in), make(chan struct{})
			in.Go(func(ctx context.Context) { <-ctx.Done(); close(returned) })
			in.AfterFunc(1, func() { t.Error("an ended instance's timer fired") })

			d.must(end(d.rt))
			<-returned
			d.must(d.rt.Advance(2))
			d.equal("the hook ran, and could not write", *flag, true)
			d.equal("another namespace ended too", other.Instance().Context().Err() != nil, name == "close")
		})
	}
}

func TestRequestsAndControlsMayRace(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{MaxCheckpoints: 8})
	expiring := create
	expiring.Path += "?ttl=1ms"
	var racers sync.WaitGroup
	for _, act := range []func(){
		func() { d.do(expiring) }, func() { d.do(expiring.With("x-mockingbird-branch", "side")) }, func() { d.do(list) },
		func() { d.do(create.With("x-mockingbird-namespace", "other")) }, func() { _ = d.rt.DeleteNamespace("other") },
		func() { _ = d.rt.Reset() }, func() { _ = d.rt.Advance(1e6) }, func() { _, _ = d.rt.AddFault(service.Fault{Preset: "flaky"}) },
		func() { _ = d.rt.Checkout("main", d.rt.Timeline().Checkpoints[0].ID) },
		func() { _, _ = d.rt.TakeSnapshot("s"); _ = d.rt.Restore("s"); _, _ = d.rt.ExportSnapshot("s") },
	} {
		racers.Go(func() {
			for range 200 {
				act()
			}
		})
	}
	racers.Wait()
	d.rt.ClearFaults()
	d.must(d.rt.Advance(1e9))
	d.equal("notes that outlived their timers", d.texts(), "")
}

// It is not parallel, because it reads the whole heap.
func TestMemoryStaysFlatOverCreatesAndDeletes(t *testing.T) {
	d := drive(t, frozen)
	heapAfter := func(rounds int) uint64 {
		for range rounds {
			var id string
			var watcher *service.Watcher[note]
			d.update(func(tx *service.Tx) {
				id = tx.NewID()
				notes.Put(tx, id, note{Text: id, Tags: []string{id}})
				expiry.Set(tx, id, 1)
				watcher = notes.Watch(tx, id)
				tx.Accept()
			})
			d.must(d.rt.Advance(1))
			watcher.Close()
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if warm, later := heapAfter(2000), heapAfter(20_000); later > warm+100_000 {
		t.Errorf("the heap grew from %d to %d bytes", warm, later)
	}
}
