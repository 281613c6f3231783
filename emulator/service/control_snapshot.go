package service

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// snapshotFormat is the format of the snapshots that this version reads and writes.
const snapshotFormat = "mockingbird.snapshot/v1"

const maxSnapshots = 1000

// Snapshot is a namespace's state and controls as a document, which another
// emulator of the same service can restore. Controls that it leaves out stay
// as they are.
type Snapshot struct {
	Format    string            `json:"format"`
	Service   string            `json:"service,omitempty"`
	Records   []Record          `json:"records"`
	Sequences []snapshotCounter `json:"sequences,omitempty"`

	Clock       *Clock          `json:"clock,omitempty"`
	Seed        *uint64         `json:"seed,omitempty"`
	RNG         []byte          `json:"rng,omitempty"` // the state of the random generator for fault rates and jitter
	Faults      *snapshotFaults `json:"faults,omitempty"`
	Latency     *Latency        `json:"latency,omitempty"`
	VirtualTime *bool           `json:"virtualTime,omitempty"`
}

// Record is a collection's record as JSON.
type Record struct {
	Collection string          `json:"collection,omitempty"`
	ID         string          `json:"id"`
	Seq        uint64          `json:"seq"` // records were added in this order
	Value      json.RawMessage `json:"value"`
}

// snapshotCounter is a counter in a [Snapshot]: "ids" for [Tx.NewID], or "records"
// for [Record.Seq].
type snapshotCounter struct {
	Name  string `json:"name"`
	Value uint64 `json:"value"`
}

// snapshotFaults are the rules in a [Snapshot], with their counters.
type snapshotFaults struct {
	Rules  []Fault `json:"rules"`
	NextID int     `json:"nextId"`
}

// SnapshotInfo describes a stored snapshot.
type SnapshotInfo struct {
	ID        string    `json:"id"`
	Namespace string    `json:"namespace"`
	Records   int       `json:"records"`
	At        time.Time `json:"at"`
}

// snapshot is a stored snapshot. It shares its state with the instance that it
// came from, so records become JSON only on export. It is never changed.
type snapshot struct {
	state    *state
	controls Snapshot // with no records or sequences
	at       time.Time
}

func (ns *namespace) describeSnapshot(id string, s *snapshot) SnapshotInfo {
	return SnapshotInfo{id, ns.name, ns.rt.layout.records(s.state), s.at}
}

func (ns *namespace) roomForSnapshotLocked(name string) error {
	if ns.snapshots[name] == nil && len(ns.snapshots) >= maxSnapshots {
		return conflict("a namespace holds at most %d snapshots", maxSnapshots)
	}
	return nil
}

func (ns *namespace) storeSnapshot(name string, s *snapshot) (SnapshotInfo, error) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	for name == "" {
		ns.snapshotCount++
		if name = "snap_" + strconv.Itoa(ns.snapshotCount); ns.snapshots[name] != nil {
			name = ""
		}
	}
	if err := cmp.Or(checkName("snapshot", name), ns.roomForSnapshotLocked(name)); err != nil {
		return SnapshotInfo{}, err
	}
	ns.rt.memory.change(func() { ns.snapshots[name] = s })
	return ns.describeSnapshot(name, s), nil
}

func (ns *namespace) takeSnapshot(name string, of *Instance) (SnapshotInfo, error) {
	clock := ns.clock.read()
	clock.Offset = 0 // an offset from real time would be wrong by the time of a restore
	rules, nextID := ns.faults.list()
	for i := range rules {
		rules[i].Namespace = ""
	}
	ns.random.mu.Lock()
	rng, _ := ns.random.source.MarshalBinary() // it cannot fail
	ns.random.mu.Unlock()
	return ns.storeSnapshot(name, &snapshot{state: of.state.Load(), at: clock.Now, controls: Snapshot{
		Clock: &clock, Seed: new(ns.seed.Load()), RNG: rng, Faults: &snapshotFaults{rules, nextID},
		Latency: ns.latency.Load(), VirtualTime: new(ns.virtualTime.Load()),
	}})
}

// loadSnapshot checks a document, builds its state and makes room for that in memory.
func (ns *namespace) loadSnapshot(doc *Snapshot) (*snapshot, error) {
	switch {
	case doc.Format != snapshotFormat:
		return nil, badRequest("unknown snapshot format %q: this version reads %s", doc.Format, snapshotFormat)
	case doc.Service != "" && doc.Service != ns.rt.def.Name:
		return nil, badRequest("the snapshot is of %s, not of %s", doc.Service, ns.rt.def.Name)
	case doc.RNG != nil && new(rand.PCG).UnmarshalBinary(doc.RNG) != nil:
		return nil, badRequest("the snapshot's rng is invalid")
	case doc.Clock != nil && doc.Clock.AutoAdvance < 0:
		return nil, badRequest("autoAdvance must not be negative")
	}
	if doc.Clock != nil {
		if err := checkInstant(doc.Clock.Now); err != nil {
			return nil, err
		}
	}
	if doc.Latency != nil {
		if _, err := ns.rt.checkLatency(doc.Latency); err != nil {
			return nil, err
		}
	}
	if doc.Faults != nil {
		if _, err := ns.compileRules(doc.Faults.Rules); err != nil {
			return nil, err
		}
	}
	s, err := ns.loadState(doc)
	if err != nil {
		return nil, err
	}
	if err := ns.rt.memory.admit(write{state: s, growth: newMeter().state(ns.rt.layout, s), limited: true}, func() {}); err != nil {
		return nil, err
	}
	return &snapshot{state: s, controls: doc.cloneControls(), at: ns.clock.now()}, nil
}

func (ns *namespace) loadState(doc *Snapshot) (*state, error) {
	const maxCounter = 1 << 53
	tx := &Tx{in: &Instance{ns: ns}, state: ns.rt.layout.empty(), writing: true}
	tx.beginWrite()
	for _, r := range slices.SortedStableFunc(slices.Values(doc.Records), func(a, b Record) int { return cmp.Compare(a.Seq, b.Seq) }) {
		c := ns.rt.layout.named(r.Collection)
		if c == nil {
			return nil, badRequest("%s has no collection %q", ns.rt.def.Name, r.Collection)
		}
		if r.ID == "" || r.Seq > maxCounter || tx.get(c, r.ID) != nil {
			return nil, badRequest("record %q of %s: its id is empty or repeated, or its seq is out of range", r.ID, c.name)
		}
		value, err := c.decode(r.Value)
		if err != nil {
			return nil, badRequest("record %q of %s: %w", r.ID, c.name, err)
		}
		tx.state.seq = max(tx.state.seq, max(r.Seq, 1)-1)
		tx.put(c, r.ID, value)
		tx.changes = tx.changes[:0]
	}
	for _, s := range doc.Sequences {
		switch {
		case s.Name == "ids" && s.Value <= maxCounter:
			tx.state.ids = s.Value
		case s.Name == "records" && s.Value <= maxCounter:
			tx.state.seq = max(tx.state.seq, s.Value)
		default:
			return nil, badRequest("sequence %q is unknown or out of range", s.Name)
		}
	}
	return tx.state, nil
}

func (s *Snapshot) cloneControls() Snapshot {
	clone := Snapshot{
		Clock: clonePointer(s.Clock), Seed: clonePointer(s.Seed), RNG: slices.Clone(s.RNG),
		Latency: clonePointer(s.Latency), VirtualTime: clonePointer(s.VirtualTime),
	}
	if clone.Latency != nil {
		clone.Latency.Operations = maps.Clone(s.Latency.Operations)
	}
	if s.Faults != nil {
		clone.Faults = &snapshotFaults{Rules: []Fault{}, NextID: s.Faults.NextID}
		for _, f := range s.Faults.Rules {
			clone.Faults.Rules = append(clone.Faults.Rules, f.clone())
		}
	}
	return clone
}

func (ns *namespace) restoreNamedLocked(name string) error {
	s := ns.snapshots[name]
	if s == nil {
		return notFound("no snapshot %q", name)
	}
	return ns.restoreLocked(s)
}

func (ns *namespace) restoreLocked(s *snapshot) error {
	c, now := &s.controls, ns.clock.now()
	if c.Clock != nil {
		now = c.Clock.Now
	}
	in, err := ns.newInstanceLocked(MainBranch, s.state, now, ns.rt.def.Resume)
	if err != nil {
		return err
	}
	if c.Clock != nil {
		ns.clock.rewind(*c.Clock)
	}
	if c.Seed != nil {
		ns.setSeed(*c.Seed)
	}
	// These values cannot be invalid: loadSnapshot has checked them, or takeSnapshot wrote
	// them.
	if c.RNG != nil {
		ns.random.mu.Lock()
		_ = ns.random.source.UnmarshalBinary(c.RNG)
		ns.random.mu.Unlock()
	}
	if c.Faults != nil {
		rules, _ := ns.compileRules(c.Faults.Rules)
		ns.faults.replace(rules, ns.name, c.Faults.NextID)
	}
	if c.Latency != nil {
		ns.latency.Store(c.Latency)
	}
	if c.VirtualTime != nil {
		ns.virtualTime.Store(*c.VirtualTime)
	}
	in.head = ns.main.Load().head
	in.checkpointLocked()
	ns.installLocked(in, "a snapshot was restored")
	return nil
}

// TakeSnapshot stores the main branch and the controls under a name, in place
// of any snapshot that had it. An empty name becomes snap_<n>.
func (a *Admin) TakeSnapshot(name string) (SnapshotInfo, error) {
	ns := a.namespace()
	return ns.takeSnapshot(name, ns.main.Load())
}

// Restore sets the main branch and the controls to those of a stored snapshot,
// and makes a checkpoint. It ends the branch's waits and streams.
func (a *Admin) Restore(name string) error {
	ns := a.namespace()
	return ns.changeHistory(func() error { return ns.restoreNamedLocked(name) })
}

// Snapshots lists the namespace's stored snapshots by name.
func (a *Admin) Snapshots() []SnapshotInfo {
	ns := a.namespace()
	ns.mu.Lock()
	defer ns.mu.Unlock()
	infos := []SnapshotInfo{}
	for _, name := range slices.Sorted(maps.Keys(ns.snapshots)) {
		infos = append(infos, ns.describeSnapshot(name, ns.snapshots[name]))
	}
	return infos
}

// ExportSnapshot returns a stored snapshot as a document.
func (a *Admin) ExportSnapshot(name string) (*Snapshot, error) {
	ns := a.namespace()
	ns.mu.Lock()
	s := ns.snapshots[name]
	ns.mu.Unlock()
	if s == nil {
		return nil, notFound("no snapshot %q", name)
	}
	doc := s.controls.cloneControls()
	doc.Format, doc.Service, doc.Records = snapshotFormat, a.rt.def.Name, []Record{}
	doc.Sequences = []snapshotCounter{{"ids", s.state.ids}, {"records", s.state.seq}}
	tx := &Tx{in: ns.main.Load(), state: s.state}
	for _, c := range a.rt.layout.collections {
		records, err := encodeRecords(tx, c, 0, tx.count(c))
		if err != nil {
			return nil, err
		}
		doc.Records = append(doc.Records, records...)
	}
	return &doc, nil
}

// ImportSnapshot checks a document and stores it under a name, for Restore.
func (a *Admin) ImportSnapshot(name string, doc *Snapshot) (SnapshotInfo, error) {
	ns := a.namespace()
	s, err := ns.loadSnapshot(doc)
	if err != nil {
		return SnapshotInfo{}, err
	}
	return ns.storeSnapshot(name, s)
}

// DeleteSnapshot forgets a stored snapshot.
func (a *Admin) DeleteSnapshot(name string) error {
	ns := a.namespace()
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.snapshots[name] == nil {
		return notFound("no snapshot %q", name)
	}
	a.rt.memory.change(func() { delete(ns.snapshots, name) })
	return nil
}
