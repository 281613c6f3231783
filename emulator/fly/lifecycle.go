package fly

import (
	"slices"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// The states of a machine.
const (
	created   = "created"
	started   = "started"
	stopped   = "stopped"
	suspended = "suspended"
	failed    = "failed"

	creating   = "creating"
	starting   = "starting"
	stopping   = "stopping"
	restarting = "restarting"
	suspending = "suspending"
	replacing  = "replacing"
	destroying = "destroying"

	destroyed = "destroyed"
	replaced  = "replaced" // of a version
)

// successors says where each transient state leads.
var successors = map[string]string{
	creating: starting, starting: started, restarting: started, replacing: started,
	stopping: stopped, suspending: suspended, destroying: destroyed,
}

// eventTypes names the event that enters each state.
var eventTypes = map[string]string{
	created: "launch", creating: "launch", starting: "start", started: "start", failed: "start",
	stopping: "stop", stopped: "exit", restarting: "restart", suspending: "suspend", suspended: "suspend",
	replacing: "update", destroying: "destroy", destroyed: "destroy",
}

type event struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Status    string `json:"status"`
	Source    string `json:"source"`
	Timestamp int64  `json:"timestamp"`
}

const (
	byUser     = "user"
	byPlatform = "flyd"

	shownEvents = 20
	keptEvents  = 50
)

// lifecycle moves machines between states. A machine has at most one pending
// step, its timer, so a later request replaces an earlier one's.
type lifecycle struct {
	delay time.Duration
	timer *service.Timer
}

func newLifecycle(delay time.Duration) *lifecycle {
	l := &lifecycle{delay: delay}
	l.timer = service.NewTimer("settle", l.settle)
	return l
}

func (m *machine) record(tx *service.Tx, kind, source string) {
	latest := event{newULID(tx), kind, m.State, source, tx.Now().UnixMilli()}
	m.Events = slices.Concat([]event{latest}, m.Events[:min(len(m.Events), keptEvents-1)])
	m.save(tx)
}

// enter stores the machine in a state, and sets the step that follows it.
func (l *lifecycle) enter(tx *service.Tx, m machine, state, source string) machine {
	if m.State = state; state != replacing {
		m.Resting = ""
	}
	m.record(tx, eventTypes[state], source)
	if successors[state] != "" {
		l.timer.Set(tx, m.ID, l.delay)
	}
	return m
}

// heading is the state that the machine will rest in, if its image pulls.
func (m machine) heading() string {
	if m.State == replacing && m.Resting != "" {
		return m.Resting
	}
	state := m.State
	for successors[state] != "" {
		state = successors[state]
	}
	return state
}

func (l *lifecycle) settle(tx *service.Tx, id string) {
	m, ok := machines.Get(tx, id)
	switch next := successors[m.State]; {
	case !ok || next == "": // its record was edited through the admin routes
	case next == destroyed:
		l.reap(tx, m)
	case m.State == replacing && m.Resting != "":
		l.enter(tx, m, m.Resting, byPlatform)
	case next == started && m.Config.unpullable():
		l.enter(tx, m, failed, byPlatform)
	default:
		l.enter(tx, m, next, byPlatform)
	}
}

func (l *lifecycle) reap(tx *service.Tx, m machine) {
	l.timer.Cancel(tx, m.ID)
	detachVolumes(tx, m.ID)
	deleteAll(tx, versions, versionsByMachine.All(tx, m.ID))
	machines.Delete(tx, m.ID)
}

func (l *lifecycle) start(s scope, m machine) (object, error) {
	if m.heading() != started {
		l.enter(s.tx, m, starting, byUser)
	}
	return object{"previous_state": m.State, "migrated": false, "new_host": ""}, nil
}

func (l *lifecycle) stop(s scope, m machine) (object, error) {
	var body struct{ Signal signal }
	if err := s.Decode(&body); err != nil {
		return nil, err
	}
	l.halt(s.tx, m)
	return okReply, nil
}

func (l *lifecycle) halt(tx *service.Tx, m machine) {
	if m.State != stopping && m.State != stopped {
		l.enter(tx, m, stopping, byUser)
	}
}

func (l *lifecycle) restart(s scope, m machine) (object, error) {
	if _, err := parseSignal(s.Query().Get("signal")); err != nil {
		return nil, err
	}
	l.enter(s.tx, m, restarting, byUser)
	return okReply, nil
}

func (l *lifecycle) suspend(s scope, m machine) (object, error) {
	switch heading := m.heading(); {
	case heading == suspended:
	case heading == started && !m.Config.unpullable():
		l.enter(s.tx, m, suspending, byUser)
	default:
		return nil, failedPrecondition("a machine in the state %s cannot be suspended", m.State)
	}
	return okReply, nil
}

func (l *lifecycle) destroy(s scope, m machine) (object, error) {
	l.enter(s.tx, m, destroying, byUser)
	return okReply, nil
}
