package service_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

var oneMiB = service.Options{Limits: service.Limits{MaxMemoryBytes: 1 << 20}}

// store puts a note of so many KiB, or deletes it for 0, and makes a checkpoint.
func store(a *service.Admin, id string, size int) error {
	return a.Instance().Update(func(tx *service.Tx) error {
		if tx.Accept(); size == 0 {
			notes.Delete(tx, id)
		} else {
			tx.CheckMemory(0)
			notes.Put(tx, id, note{Text: strings.Repeat("x", size<<10)})
		}
		return nil
	})
}

func (d driver) keeps(a *service.Admin, id string) bool {
	return slices.ContainsFunc(a.Timeline().Checkpoints, func(cp service.Checkpoint) bool { return cp.ID == id })
}

func (d driver) manualCheckpoint() string {
	d.Helper()
	cp, err := d.rt.Checkpoint("main")
	d.must(err)
	return cp.ID
}

func TestAutomaticCheckpointsGiveWayBeforeManualOnes(t *testing.T) {
	t.Parallel()
	d := drive(t, oneMiB)
	var ids []string
	for range 2 {
		d.must(store(d.rt.Admin, "big", 300))
		ids = append(ids, d.manualCheckpoint())
	}
	d.must(store(d.rt.Admin, "big", 300))
	ids = append(ids, d.rt.Timeline().Branches["main"])
	kept := func() []bool {
		return []bool{d.keeps(d.rt.Admin, ids[0]), d.keeps(d.rt.Admin, ids[1]), d.keeps(d.rt.Admin, ids[2])}
	}
	d.must(store(d.rt.Admin, "big", 300))
	d.equal("the two manual ones and the automatic one", kept(), []bool{true, true, false})
	d.must(store(d.rt.Admin, "big", 600))
	d.equal("the same, with less room", kept(), []bool{false, true, false})
	d.contains(fmt.Sprint(d.rt.Checkout("main", ids[0])), "it was dropped")
	d.must(d.rt.Checkout("main", ids[1]))
	d.equal("the note's size", len(d.texts()), 300<<10)
}

func TestAManualCheckpointOutlastsTheLimitOnTheirNumber(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{MaxCheckpoints: 3})
	manual := d.manualCheckpoint()
	d.statuses(5, create)
	d.equal("kept, and how many", []any{d.keeps(d.rt.Admin, manual), len(d.rt.Timeline().Checkpoints)}, []any{true, 3})
}

func TestARefusalForMemoryLosesNothing(t *testing.T) {
	t.Parallel()
	d := drive(t, oneMiB)
	d.must(store(d.rt.Admin, "old", 200))
	d.manualCheckpoint()
	d.must(store(d.rt.Admin, "old", 0))
	other, err := d.rt.Namespace("other")
	d.must(err)
	d.must(store(other, "big", 700))
	timeline := d.rt.Timeline()

	d.equal("the status", service.StatusOf(store(d.rt.Admin, "new", 400)), 507)
	large := servicetest.Request{Method: "POST", Path: "/notes", Body: `{"text":"` + strings.Repeat("x", 150<<10) + `"}`}
	d.contains(d.want(507, large).Body, `{"message":"no space left on device: the emulator's memory limit of 1MiB is reached`)
	d.equal("the timeline", d.rt.Timeline(), timeline)
	d.equal("the notes", d.texts(), "")

	d.must(d.rt.DeleteNamespace("other"))
	d.want(201, large)
	d.must(store(d.rt.Admin, "new", 400))
}

func TestSmallWritesAreRefusedAtTheLimitAndADeleteMakesRoom(t *testing.T) {
	t.Parallel()
	d := drive(t, service.Options{Limits: service.Limits{MaxMemoryBytes: 64 << 10}})
	statuses := slices.Compact(d.statuses(400, create))
	d.equal("the first and last status", []int{statuses[0], statuses[len(statuses)-1]}, []int{201, 507})
	records, err := d.rt.Records("notes", 0, 40)
	d.must(err)
	for _, record := range records {
		d.want(200, servicetest.Request{Method: "DELETE", Path: "/notes/" + record.ID})
	}
	d.want(201, create)
}

func TestWhatBranchesAndSnapshotsShareCountsOnce(t *testing.T) {
	t.Parallel()
	d := drive(t, oneMiB)
	d.must(store(d.rt.Admin, "shared", 600))
	for i := range 10 {
		d.add("a", "x-mockingbird-branch", fmt.Sprint("b", i), "x-mockingbird-snapshot", fmt.Sprint("s", i))
	}
	d.must(store(d.rt.Admin, "own", 300))
}

func TestSnapshotsCountAndAreNeverDropped(t *testing.T) {
	t.Parallel()
	d := drive(t, oneMiB)
	d.must(store(d.rt.Admin, "big", 200))
	d.admin(201, `POST /snapshots {"name":"a"}`)
	document, err := d.rt.ExportSnapshot("a")
	d.must(err)
	d.must(d.rt.Reset())
	d.must(store(d.rt.Admin, "big", 700))
	_, err = d.rt.ImportSnapshot("b", document)
	d.equal("the status of an import", service.StatusOf(err), 507)
	d.equal("the status of a restore from a document", service.StatusOf(d.rt.SetControls(service.Controls{Snapshot: document})), 507)
	d.admin(507, "GET /snapshots/a")
	d.admin(200, "DELETE /snapshots/a")
	_, err = d.rt.ImportSnapshot("b", document)
	d.must(err)
}

func TestBusyNamespacesLeaveAQuietOneItsHistory(t *testing.T) {
	t.Parallel()
	d := drive(t, oneMiB)
	first := d.add("a")
	d.add("b")
	var writers sync.WaitGroup
	for i := range 4 {
		busy, err := d.rt.Namespace(fmt.Sprint("busy", i))
		d.must(err)
		writers.Go(func() {
			for range 50 {
				_, err := busy.Checkpoint("main")
				if err := errors.Join(err, store(busy, "big", 1), busy.Reset(), store(busy, "big", 100), store(busy, "big", 100)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	d.must(d.rt.Checkout("main", first))
}

func TestABodyOfVeryManyValuesIsRefusedUndecoded(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	many := strings.Repeat(`"",`, 100_000)
	d.contains(d.want(413, servicetest.Request{Method: "POST", Path: "/notes", Body: `{"text":"a","tags":[` + many + `""]}`}).Body, "JSON values")
	d.add(strings.Repeat(`\",[`, 100_000))
}
