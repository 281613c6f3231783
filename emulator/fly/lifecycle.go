package fly

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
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

// signal has no process to deliver to, so only SIGKILL, whose effect is
// certain, changes the state. The others leave an event.
func (l *lifecycle) signal(s scope, m machine) (object, error) {
	var body struct{ Signal signal }
	switch err := s.Decode(&body); {
	case err != nil:
		return nil, err
	case body.Signal == "":
		return nil, invalid("signal is required")
	case m.heading() != started && m.State != stopping:
		return nil, failedPrecondition("a machine in the state %s cannot be signalled", m.State)
	case body.Signal == "SIGKILL":
		l.halt(s.tx, m)
	default:
		m.record(s.tx, "signal", byUser)
	}
	return okReply, nil
}

// signal is a signal's name. Fly's own client also sends numbers.
type signal string

// signals are those that Fly takes, at their numbers.
var signals = []signal{
	1: "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL", "SIGTRAP", "SIGABRT",
	8: "SIGFPE", "SIGKILL", "SIGUSR1", "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM",
}

func parseSignal(text string) (signal, error) {
	if n, err := strconv.Atoi(text); err == nil && n > 0 && n < len(signals) && signals[n] != "" {
		return signals[n], nil
	}
	if name := signal("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")); slices.Contains(signals, name) {
		return name, nil
	}
	if text == "" {
		return "", nil
	}
	return "", invalid("invalid signal %.40q", text)
}

func (s *signal) UnmarshalJSON(data []byte) (err error) {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	*s, err = parseSignal(text)
	return err
}
