package fly

import (
	"slices"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/signals"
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
	replaced  = "replaced" // the state of an earlier version, never of a machine
)

// nextStates maps each transient state to the state that follows it.
var nextStates = map[string]string{
	creating: starting, starting: started, restarting: started, replacing: started,
	stopping: stopped, suspending: suspended, destroying: destroyed,
}

// eventTypes maps a state to the type of the event that is recorded when a
// machine enters it.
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

	// Request is set in an exit event. Fly's Go client reads the exit code from it.
	Request *exitRequest `json:"request,omitempty"`
}

type exitRequest struct {
	ExitEvent exitEvent `json:"exit_event"`
}

type exitEvent struct {
	ExitCode      int       `json:"exit_code"`
	RequestedStop bool      `json:"requested_stop"`
	ExitedAt      time.Time `json:"exited_at"`
}

const (
	byUser     = "user"
	byPlatform = "flyd"

	shownEvents = 20
	keptEvents  = 50
)

// lifecycle moves machines between states. Each machine has one timer for its
// next transition, so a new request cancels the transition that an earlier one
// had scheduled.
type lifecycle struct {
	delay time.Duration
	timer *service.Timer
}

func newLifecycle(delay time.Duration) *lifecycle {
	l := &lifecycle{delay: delay}
	l.timer = service.NewTimer("settle", l.nextTransition)
	return l
}

func (m *machine) addEvent(tx *service.Tx, kind, source string) {
	latest := event{ID: newULID(tx), Type: kind, Status: m.State, Source: source, Timestamp: tx.Now().UnixMilli()}
	if kind == eventTypes[stopped] {
		latest.Request = &exitRequest{exitEvent{ExitCode: m.ExitCode, RequestedStop: true, ExitedAt: tx.Now()}}
	}
	m.Events = slices.Concat([]event{latest}, m.Events[:min(len(m.Events), keptEvents-1)])
	m.save(tx)
}

// setState stores the machine in a new state. If that is transient, it schedules
// the next transition.
func (l *lifecycle) setState(tx *service.Tx, m machine, state, source string) machine {
	if m.State = state; state != replacing {
		m.AfterReplacing = ""
	}
	if state != stopping && state != stopped {
		m.ExitCode = 0
	}
	m.addEvent(tx, eventTypes[state], source)
	if nextStates[state] != "" {
		l.timer.Set(tx, m.ID, l.delay)
	}
	return m
}

// finalState returns the state that the machine will end up in, unless its image
// cannot be pulled.
func (m machine) finalState() string {
	if m.State == replacing && m.AfterReplacing != "" {
		return m.AfterReplacing
	}
	state := m.State
	for nextStates[state] != "" {
		state = nextStates[state]
	}
	return state
}

func (l *lifecycle) nextTransition(tx *service.Tx, id string) {
	m, ok := machines.Get(tx, id)
	switch next := nextStates[m.State]; {
	case !ok || next == "": // its record was edited through the admin routes
	case next == destroyed:
		l.deleteMachine(tx, m)
	case m.State == replacing && m.AfterReplacing != "":
		l.setState(tx, m, m.AfterReplacing, byPlatform)
	case next == started && m.Config.unpullable():
		l.setState(tx, m, failed, byPlatform)
	default:
		l.setState(tx, m, next, byPlatform)
	}
}

func (l *lifecycle) deleteMachine(tx *service.Tx, m machine) {
	l.timer.Cancel(tx, m.ID)
	detachVolumes(tx, m.ID)
	deleteAll(tx, versions, versionsByMachine.All(tx, m.ID))
	machines.Delete(tx, m.ID)
}

func (l *lifecycle) start(s appRequest, m machine) (object, error) {
	if m.finalState() != started {
		l.setState(s.tx, m, starting, byUser)
	}
	return object{"previous_state": m.State, "migrated": false, "new_host": ""}, nil
}

func (l *lifecycle) stop(s appRequest, m machine) (object, error) {
	var body struct{ Signal signal }
	if err := s.Decode(&body); err != nil {
		return nil, err
	}
	l.beginStop(s.tx, m, body.Signal)
	return okReply, nil
}

func (l *lifecycle) beginStop(tx *service.Tx, m machine, with signal) {
	if with == signals.Kill {
		m.ExitCode = 128 + signals.Kill
	}
	switch m.State {
	case stopped:
	case stopping:
		if with == signals.Kill {
			m.save(tx)
		}
	default:
		l.setState(tx, m, stopping, byUser)
	}
}

func (l *lifecycle) restart(s appRequest, m machine) (object, error) {
	if _, err := parseSignal(s.Query().Get("signal")); err != nil {
		return nil, err
	}
	l.setState(s.tx, m, restarting, byUser)
	return okReply, nil
}

func (l *lifecycle) suspend(s appRequest, m machine) (object, error) {
	switch heading := m.finalState(); {
	case heading == suspended:
	case heading == started && !m.Config.unpullable():
		l.setState(s.tx, m, suspending, byUser)
	default:
		return nil, failedPrecondition("a machine in the state %s cannot be suspended", m.State)
	}
	return okReply, nil
}

func (l *lifecycle) destroy(s appRequest, m machine) (object, error) {
	l.setState(s.tx, m, destroying, byUser)
	return okReply, nil
}
