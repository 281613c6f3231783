package servicetest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// ErrDiverged is wrapped by the error of a walk whose emulators disagreed.
var ErrDiverged = errors.New("the two emulators diverged")

// Walk sends the same seeded random requests to two emulators from one seed, on
// frozen clocks. After each, their replies and all their records must be the
// same. Between requests it also advances the clocks, checks out earlier
// checkpoints, and restores a snapshot that only one of them has sent through
// JSON. It catches randomness and real time that leak into a provider, records
// that do not survive JSON, and stored values that are changed in place.
type Walk struct {
	// New starts an emulator with these options. The walk closes it.
	New func(service.Options) (*service.Runtime, error)

	// Twin starts the second emulator, and defaults to New. Give a
	// deliberately wrong one to show that the walk catches it.
	Twin func(service.Options) (*service.Runtime, error)

	// Setup is sent first on each walk, and must succeed.
	Setup []Request

	// Next chooses a request. It must not be one that blocks.
	Next func(*Step) Request

	// Check, if set, judges each reply, for instance against the vendor's
	// contract. The operation is empty if no vendor route matched.
	Check func(operation string, request Request, reply Reply) error

	// Unreached lists the operations that the walks need not reach. Every other
	// one that has a handler must succeed at least once.
	Unreached []string

	// Walks is the number of walks, seeded 1, 2 and so on, and Steps the
	// number of requests in each. The defaults are 4 and 250. To run other seeds,
	// set [SeedsVariable].
	Walks, Steps int
}

// Step gives [Walk.Next] its random numbers, and the records that exist.
type Step struct {
	*rand.Rand
	rt *service.Runtime
}

// Record returns a random record of a collection, if it has any.
func (s *Step) Record(collection string) (record service.Record, ok bool) {
	records, err := s.rt.Records(collection, 0, math.MaxInt)
	if err != nil {
		panic("servicetest: " + err.Error())
	}
	if len(records) == 0 {
		return record, false
	}
	return records[s.IntN(len(records))], true
}

// ID returns the id of a random record of a collection. One time in ten, or if
// there is none, it returns "missing".
func (s *Step) ID(collection string) string {
	if record, ok := s.Record(collection); ok && s.IntN(10) > 0 {
		return record.ID
	}
	return "missing"
}

// OneOf returns one of the choices.
func (s *Step) OneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

// SeedsVariable names the environment variable that chooses the seeds of every
// [Walk], in place of its Walks: one seed, as in "7", or a range, as in "1-500".
const SeedsVariable = "ZUKHRUF_TESTING_WALK_SEEDS"

// Run does the walks. Its error gives the seed, the step, the last requests, and
// how to run that seed alone.
func (w Walk) Run() error {
	walks := uint64(cmp.Or(w.Walks, 4))
	first, last, err := chosenSeeds(walks)
	if err != nil {
		return err
	}
	unreached := map[string]bool{}
	for seed := first; seed <= last; seed++ {
		walker := &walker{Walk: w, unreached: unreached}
		if err := walker.run(seed); err != nil {
			recent := walker.history[max(len(walker.history)-8, 0):]
			return fmt.Errorf("walk %d, step %d: %w\nthe last steps:\n  %s\nto run this walk alone, run the same test with %s=%d",
				seed, len(walker.history), err, strings.Join(recent, "\n  "), SeedsVariable, seed)
		}
	}
	// Only the usual seeds together are expected to reach every operation.
	if first == 1 && last >= walks && len(unreached) > 0 {
		return fmt.Errorf("no walk succeeded in these operations: %v", slices.Sorted(maps.Keys(unreached)))
	}
	return nil
}

func chosenSeeds(walks uint64) (first, last uint64, err error) {
	text := os.Getenv(SeedsVariable)
	if text == "" {
		return 1, walks, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(from, 10, 63)
	last, errLast := strconv.ParseUint(to, 10, 63)
	if errFirst != nil || errLast != nil || first == 0 || first > last {
		return 0, 0, fmt.Errorf("%s is %q: use a seed such as 7, or a range such as 1-500", SeedsVariable, text)
	}
	return first, last, nil
}

type walker struct {
	Walk
	pair      [2]*service.Runtime
	operation string // of the latest request
	unreached map[string]bool
	history   []string
	kept      string // the records of the snapshot "kept", as they were when it was taken
}

var epoch = time.Date(2030, time.March, 4, 5, 6, 7, 0, time.UTC)

func frozen(seed uint64) service.Options {
	return service.Options{Seed: seed, Controls: service.Controls{Clock: &service.ClockChange{Set: epoch, Freeze: new(true)}}}
}

func (w *walker) run(seed uint64) (err error) {
	options := frozen(seed)
	options.OnRequest = func(e service.Entry) { w.operation = e.OperationID }
	for i, start := range [...]func(service.Options) (*service.Runtime, error){w.New, w.Twin} {
		if start == nil {
			start = w.New
		}
		if w.pair[i], err = start(options); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, w.pair[i].Close()) }()
	}
	if seed == 1 {
		for _, route := range w.pair[0].Routes() {
			if route.Handler != nil && !slices.Contains(w.Unreached, route.ID) {
				w.unreached[route.ID] = true
			}
		}
	}
	for _, request := range w.Setup {
		if reply, err := w.send(request); err != nil || !succeeded(reply) {
			return cmp.Or(err, fmt.Errorf("the setup got %v", reply))
		}
	}
	step := &Step{rand.New(rand.NewPCG(seed, seed)), w.pair[0]}
	for range cmp.Or(w.Steps, 250) {
		if err := w.useRandomControl(step); err != nil {
			return err
		}
		if _, err := w.send(w.Next(step)); err != nil {
			return err
		}
	}
	return w.checkKept()
}

func succeeded(reply Reply) bool { return reply.Status >= 200 && reply.Status < 400 }

func (w *walker) send(request Request) (Reply, error) {
	w.history, w.operation = append(w.history, request.String()), ""
	reply, twin := Do(w.pair[0], request), Do(w.pair[1], request)
	if reply.Status != twin.Status || reply.Body != twin.Body || !maps.EqualFunc(reply.Header, twin.Header, slices.Equal) {
		return reply, fmt.Errorf("%w: one answered %v %v, and the other %v %v", ErrDiverged, reply, reply.Header, twin, twin.Header)
	}
	if succeeded(reply) {
		delete(w.unreached, w.operation)
	}
	if w.Check != nil {
		if err := w.Check(w.operation, request, reply); err != nil {
			return reply, err
		}
	}
	return reply, sameRecords(w.pair[0].Admin, w.pair[1].Admin)
}

func (w *walker) both(what string, fn func(*service.Runtime) error) error {
	w.history = append(w.history, "("+what+")")
	return cmp.Or(fn(w.pair[0]), fn(w.pair[1]), sameRecords(w.pair[0].Admin, w.pair[1].Admin))
}

// useRandomControl sometimes uses a control, as a test might between requests: it
// advances the clock, or makes or returns to a checkpoint or snapshot.
func (w *walker) useRandomControl(step *Step) error {
	switch n := step.IntN(100); {
	case n < 25:
		d := time.Duration(1<<step.IntN(15)) * time.Millisecond
		return w.both(fmt.Sprint("advance ", d), func(rt *service.Runtime) error { return rt.Advance(d) })
	case n == 25:
		checkpoints := w.pair[0].Timeline().Checkpoints
		recent := checkpoints[max(len(checkpoints)-5, min(len(w.Setup), len(checkpoints)-1)):]
		id := recent[step.IntN(len(recent))].ID
		return w.both("checkout "+id, func(rt *service.Runtime) error { return rt.Checkout(service.MainBranch, id) })
	case n < 29:
		if err := w.checkKept(); err != nil {
			return err
		}
		return w.both("snapshot and restore", w.roundTrip)
	}
	return nil
}

func (w *walker) roundTrip(rt *service.Runtime) error {
	if _, err := rt.TakeSnapshot("kept"); err != nil {
		return err
	}
	data, err := exported(rt.Admin, "kept")
	if err != nil {
		return err
	}
	if rt == w.pair[0] {
		w.kept = data
		return rt.Restore("kept")
	}
	var doc service.Snapshot
	if err := json.Unmarshal([]byte(data), &doc); err != nil {
		return err
	}
	return rt.SetControls(service.Controls{Snapshot: &doc})
}

func (w *walker) checkKept() error {
	if w.kept == "" {
		return nil
	}
	now, err := exported(w.pair[0].Admin, "kept")
	if err == nil && now != w.kept {
		return fmt.Errorf("a stored value was changed in place, and history with it: %s", difference(w.kept, now))
	}
	return err
}

func exported(a *service.Admin, snapshot string) (string, error) {
	doc, err := a.ExportSnapshot(snapshot)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(doc)
	return string(data), err
}

// dump returns all of a namespace's records as text.
func dump(a *service.Admin) (string, error) {
	if _, err := a.TakeSnapshot("dump"); err != nil {
		return "", err
	}
	doc, err := a.ExportSnapshot("dump")
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, r := range doc.Records {
		fmt.Fprintf(&text, "%s %s %s\n", r.Collection, r.ID, r.Value)
	}
	return text.String(), a.DeleteSnapshot("dump")
}

func sameRecords(a, b *service.Admin) error {
	one, errOne := dump(a)
	other, errOther := dump(b)
	if err := cmp.Or(errOne, errOther); err != nil || one == other {
		return err
	}
	return fmt.Errorf("%w in their records: %s", ErrDiverged, difference(one, other))
}

// difference shows two texts around the first place where they differ.
func difference(a, b string) string {
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	from := max(at-120, 0)
	return fmt.Sprintf("\n  …%s\n  …%s", a[from:min(at+80, len(a))], b[from:min(at+80, len(b))])
}
