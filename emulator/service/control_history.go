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

const (
	maxBranches = 1000
	maxLabel    = 200
)

// Checkpoint describes the state at one moment.
type Checkpoint struct {
	ID      string    `json:"id"`
	Branch  string    `json:"branch"`
	Parent  string    `json:"parent,omitempty"`
	At      time.Time `json:"at"`
	Records int       `json:"records"`

	// Manual is true if a client asked for the checkpoint, and false if a write made it.
	// Only a manual one can have a Label, which POST /checkpoints gives it.
	Manual bool   `json:"manual,omitempty"`
	Label  string `json:"label,omitempty"`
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
	manual             bool
	label              string
}

func (ns *namespace) describeCheckpoint(cp *checkpoint) Checkpoint {
	return Checkpoint{cp.id, cp.branch, cp.parent, cp.clock.Now, ns.rt.layout.records(cp.state), cp.manual, cp.label}
}

// records counts the provider's records.
func (l *layout) records(s *state) (n int) {
	for i, c := range l.collections {
		if c != &pendingTimers.c {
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
	ns.rt.memory.change(func() {
		ns.rt.memory.grown += checkpointOverhead
		in.head = cp
		if len(ns.checkpoints) >= ns.rt.options.MaxCheckpoints {
			ns.checkpoints = withoutOldest(ns.checkpoints)
		}
		ns.checkpoints = append(ns.checkpoints, cp)
	})
	return cp
}

// withoutOldest removes the oldest automatic checkpoint or, if all are manual, the oldest.
func withoutOldest(checkpoints []*checkpoint) []*checkpoint {
	oldest := max(slices.IndexFunc(checkpoints, func(cp *checkpoint) bool { return !cp.manual }), 0)
	copy(checkpoints[1:], checkpoints[:oldest])
	checkpoints[0] = nil
	return checkpoints[1:]
}

// checkpointForReply returns the id of the checkpoint that a successful write
// reports. That is accepted, the one that its transaction made, unless the
// state has changed since; then it makes a new one.
func (in *Instance) checkpointForReply(accepted string) string {
	in.ns.mu.Lock()
	defer in.ns.mu.Unlock()
	if in.ctx.Err() != nil || in.head == nil || in.head.id == accepted && in.head.state == in.state.Load() {
		return accepted
	}
	return in.checkpointLocked().id
}

// checkpointsLocked lists the checkpoints that can still be used, oldest first: those
// within the limits, and the head of each branch however old it is.
func (ns *namespace) checkpointsLocked() []*checkpoint {
	ns.rt.memory.mu.Lock()
	kept := slices.Clone(ns.checkpoints)
	ns.rt.memory.mu.Unlock()
	for _, in := range ns.branches {
		kept = append(kept, in.head)
	}
	slices.SortFunc(kept, func(a, b *checkpoint) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(kept)
}

func (ns *namespace) findCheckpointLocked(id string) (*checkpoint, error) {
	for _, cp := range ns.checkpointsLocked() {
		if cp.id == id {
			return cp, nil
		}
	}
	if number, err := strconv.ParseUint(strings.TrimPrefix(id, "cp_"), 36, 64); err == nil && number > 0 && number <= ns.checkpointCount {
		return nil, conflict("no checkpoint %s: it was dropped to stay within the limits on checkpoints and memory", id)
	}
	return nil, conflict("no checkpoint %s", id)
}

// changeHistory runs fn, which may replace instances, under the namespace's lock.
// After unlocking, it runs the OnEnd functions of the instances that fn
// retired.
func (ns *namespace) changeHistory(fn func() error) error {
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

// newInstanceLocked makes an instance and runs the provider's Init or Resume on it.
// Requests do not see the instance until installLocked.
func (ns *namespace) newInstanceLocked(branch string, s *state, now time.Time, hook func(*Tx) error) (*Instance, error) {
	in := ns.newInstance(branch, s)
	if hook != nil {
		if _, err := in.updateLocked(now, hook); err != nil {
			ns.retireLocked(in, err.Error())
			return nil, err
		}
	}
	return in, nil
}

// installLocked makes in the current instance of its branch, and ends the
// previous one with this reason. in.head must be set.
func (ns *namespace) installLocked(in *Instance, reason string) {
	if old := ns.branches[in.branch]; old != nil {
		ns.retireLocked(old, reason)
	}
	ns.rt.memory.change(func() { ns.branches[in.branch] = in })
	if in.branch == MainBranch {
		ns.main.Store(in)
	}
	in.scheduleTimersLocked()
}

func (ns *namespace) resetLocked() error {
	in, err := ns.newInstanceLocked(MainBranch, ns.rt.layout.empty(), ns.clock.now(), ns.rt.def.Init)
	if err != nil {
		return err
	}
	for _, old := range ns.branches {
		ns.retireLocked(old, "the namespace was reset")
	}
	ns.rt.memory.change(func() {
		clear(ns.branches)
		ns.checkpoints, ns.checkpointCount = nil, 0
	})
	in.checkpointLocked()
	ns.installLocked(in, "")
	return nil
}

// moveBranchLocked puts a branch, which need not exist, at a checkpoint.
func (ns *namespace) moveBranchLocked(branch string, cp *checkpoint, rewindClock bool) (*Instance, error) {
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
	in, err := ns.newInstanceLocked(branch, cp.state, now, ns.rt.def.Resume)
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

// branch returns the instance of the named branch. If at is a checkpoint's id,
// it first moves or creates the branch there. Otherwise a branch that does not
// exist yet forks from the current state of main.
func (ns *namespace) branch(name, at string, rewindClock bool) (in *Instance, head *checkpoint, err error) {
	err = ns.changeHistory(func() error {
		switch in = ns.branches[name]; {
		case at != "":
			head, err = ns.findCheckpointLocked(at)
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
			in, err = ns.moveBranchLocked(name, head, rewindClock)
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
	return ns.changeHistory(ns.resetLocked)
}

// Checkpoint records the present state of a branch, such as [MainBranch].
func (a *Admin) Checkpoint(branch string) (Checkpoint, error) {
	return a.labelledCheckpoint(branch, "")
}

func (a *Admin) labelledCheckpoint(branch, label string) (made Checkpoint, err error) {
	ns := a.namespace()
	err = ns.changeHistory(func() error {
		in := ns.branches[branch]
		if in == nil {
			return conflict("no branch %s", branch)
		}
		cp := in.checkpointLocked()
		ns.rt.memory.change(func() { cp.manual, cp.label = true, label })
		made = ns.describeCheckpoint(cp)
		return nil
	})
	return made, err
}

// Branch creates a branch at the checkpoint whose id is at, or moves an
// existing branch there. If at is empty, a new branch forks from the current
// state of main, and an existing one stays where it is. Branch returns the
// branch's newest checkpoint, and does not move the clock.
func (a *Admin) Branch(name, at string) (Checkpoint, error) {
	ns := a.namespace()
	_, head, err := ns.branch(name, at, false)
	if err != nil {
		return Checkpoint{}, err
	}
	return ns.describeCheckpoint(head), nil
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
	for _, cp := range ns.checkpointsLocked() {
		timeline.Checkpoints = append(timeline.Checkpoints, ns.describeCheckpoint(cp))
	}
	return timeline
}
