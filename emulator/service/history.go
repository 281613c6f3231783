package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MainBranch is the branch that requests use unless they name another.
const MainBranch = "main"

const maxBranches = 1000

// Checkpoint describes the state at one moment.
type Checkpoint struct {
	ID      string    `json:"id"`
	Branch  string    `json:"branch"`
	Parent  string    `json:"parent,omitempty"`
	At      time.Time `json:"at"`
	Records int       `json:"records"`
}

// Timeline is a namespace's history.
type Timeline struct {
	Branches    map[string]string `json:"branches"`    // name → the id of its newest checkpoint
	Checkpoints []Checkpoint      `json:"checkpoints"` // oldest first
}

type checkpoint struct {
	number             uint64
	id, branch, parent string
	state              *state
	clock              Clock
}

func (ns *namespace) describe(cp *checkpoint) Checkpoint {
	return Checkpoint{cp.id, cp.branch, cp.parent, cp.clock.Now, ns.rt.layout.records(cp.state)}
}

// records counts the provider's records.
func (l *layout) records(s *state) (n int) {
	for i, c := range l.collections {
		if c != &alarms.c {
			n += s.counts[i]
		}
	}
	return n
}

func (in *Instance) checkpointLocked() *checkpoint {
	ns := in.ns
	ns.checkpointCount++
	digits := strconv.FormatUint(ns.checkpointCount, 36)
	cp := &checkpoint{
		number: ns.checkpointCount,
		id:     "cp_" + strings.Repeat("0", max(8-len(digits), 0)) + digits,
		branch: in.branch,
		state:  in.state.Load(),
		clock:  ns.clock.read(),
	}
	if in.head != nil {
		cp.parent = in.head.id
	}
	in.head = cp
	if len(ns.checkpoints) >= ns.rt.options.MaxCheckpoints {
		ns.checkpoints[0] = nil
		ns.checkpoints = ns.checkpoints[1:]
	}
	ns.checkpoints = append(ns.checkpoints, cp)
	return cp
}

// checkpointReply gives a successful write its checkpoint: the one that it was
// accepted at, if nothing has changed since.
func (in *Instance) checkpointReply(accepted string) string {
	in.ns.mu.Lock()
	defer in.ns.mu.Unlock()
	if in.ctx.Err() != nil || in.head == nil || in.head.id == accepted && in.head.state == in.state.Load() {
		return accepted
	}
	return in.checkpointLocked().id
}

// keptLocked lists the newest checkpoints, and the heads of branches that have
// fallen out of them.
func (ns *namespace) keptLocked() []*checkpoint {
	kept := slices.Clone(ns.checkpoints)
	for _, in := range ns.branches {
		kept = append(kept, in.head)
	}
	slices.SortFunc(kept, func(a, b *checkpoint) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(kept)
}

func (ns *namespace) findLocked(id string) (*checkpoint, error) {
	for _, cp := range ns.keptLocked() {
		if cp.id == id {
			return cp, nil
		}
	}
	return nil, conflict("no checkpoint %s", id)
}

// rearrange runs fn under the namespace's lock, and then finishes the
// instances that it ended.
func (ns *namespace) rearrange(fn func() error) error {
	var retired []*Instance
	defer func() {
		for _, in := range retired {
			in.finish()
		}
	}()
	ns.mu.Lock()
	defer ns.mu.Unlock()
	defer func() { retired, ns.retired = ns.retired, nil }()
	if ns.closed {
		return context.Cause(ns.main.Load().ctx)
	}
	return fn()
}

func (ns *namespace) retireLocked(in *Instance, reason string) {
	in.stop(reason)
	ns.retired = append(ns.retired, in)
}

// openLocked makes an instance and lets the provider's hook prepare it. Until
// installLocked, nothing else has changed.
func (ns *namespace) openLocked(branch string, s *state, now time.Time, hook func(*Tx) error) (*Instance, error) {
	in := ns.newInstance(branch, s)
	if hook != nil {
		if _, err := in.updateLocked(now, hook); err != nil {
			ns.retireLocked(in, err.Error())
			return nil, err
		}
	}
	return in, nil
}

// installLocked puts an instance that has its head in its branch's place.
func (ns *namespace) installLocked(in *Instance, reason string) {
	if old := ns.branches[in.branch]; old != nil {
		ns.retireLocked(old, reason)
	}
	ns.branches[in.branch] = in
	if in.branch == MainBranch {
		ns.main.Store(in)
	}
	in.armLocked()
}

func (ns *namespace) resetLocked() error {
	in, err := ns.openLocked(MainBranch, ns.rt.layout.empty(), ns.clock.now(), ns.rt.def.Init)
	if err != nil {
		return err
	}
	for _, old := range ns.branches {
		ns.retireLocked(old, "the namespace was reset")
	}
	clear(ns.branches)
	ns.checkpoints, ns.checkpointCount = nil, 0
	in.checkpointLocked()
	ns.installLocked(in, "")
	return nil
}

// moveLocked puts a branch, which need not exist, at a checkpoint.
func (ns *namespace) moveLocked(branch string, cp *checkpoint, rewindClock bool) (*Instance, error) {
	if err := checkName("branch", branch); err != nil {
		return nil, err
	}
	if ns.branches[branch] == nil && len(ns.branches) >= maxBranches {
		return nil, conflict("a namespace holds at most %d branches", maxBranches)
	}
	now := ns.clock.now()
	if rewindClock {
		now = cp.clock.Now
	}
	in, err := ns.openLocked(branch, cp.state, now, ns.rt.def.Resume)
	if err != nil {
		return nil, err
	}
	if rewindClock {
		ns.clock.rewind(cp.clock)
	}
	in.head = cp
	ns.installLocked(in, "another checkpoint was checked out")
	return in, nil
}

// branch returns a branch, moved to the checkpoint at if that is given. A new
// branch otherwise forks from main as it is now.
func (ns *namespace) branch(name, at string, rewindClock bool) (in *Instance, head *checkpoint, err error) {
	err = ns.rearrange(func() error {
		switch in = ns.branches[name]; {
		case at != "":
			head, err = ns.findLocked(at)
		case in != nil:
			head = in.head
			return nil
		default:
			err = checkName("branch", name)
			main := ns.main.Load()
			if head = main.head; err == nil && head.state != main.state.Load() {
				head = main.checkpointLocked()
			}
		}
		if err == nil {
			in, err = ns.moveLocked(name, head, rewindClock)
		}
		return err
	})
	return in, head, err
}

// Reset empties the namespace: records, ids, checkpoints and branches. It ends
// the namespace's waits and streams. The clock, faults, journal, metrics and
// snapshots stay.
func (a *Admin) Reset() error {
	ns := a.namespace()
	return ns.rearrange(ns.resetLocked)
}

// Checkpoint records the present state of a branch, such as [MainBranch].
func (a *Admin) Checkpoint(branch string) (made Checkpoint, err error) {
	ns := a.namespace()
	err = ns.rearrange(func() error {
		in := ns.branches[branch]
		if in == nil {
			return conflict("no branch %s", branch)
		}
		made = ns.describe(in.checkpointLocked())
		return nil
	})
	return made, err
}

// Branch starts a branch at the checkpoint with the id at or, if that is
// empty, from main as it is now. It moves a branch that exists to at, or leaves
// it alone. It returns the branch's head, and does not move the clock.
func (a *Admin) Branch(name, at string) (Checkpoint, error) {
	ns := a.namespace()
	_, head, err := ns.branch(name, at, false)
	if err != nil {
		return Checkpoint{}, err
	}
	return ns.describe(head), nil
}

// Checkout puts a branch, and the namespace's clock, back at a checkpoint. It
// ends the branch's waits and streams.
func (a *Admin) Checkout(branch, checkpoint string) error {
	if checkpoint == "" {
		return badRequest("a checkout needs a checkpoint")
	}
	_, _, err := a.namespace().branch(branch, checkpoint, true)
	return err
}

// Timeline returns the namespace's branches and kept checkpoints.
func (a *Admin) Timeline() Timeline {
	ns := a.namespace()
	ns.mu.Lock()
	defer ns.mu.Unlock()
	timeline := Timeline{Branches: map[string]string{}}
	for name, in := range ns.branches {
		timeline.Branches[name] = in.head.id
	}
	for _, cp := range ns.keptLocked() {
		timeline.Checkpoints = append(timeline.Checkpoints, ns.describe(cp))
	}
	return timeline
}
