package emulator

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/chain"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// event is a stored event. Labels is the map of the container or image itself,
// and is copied only when the event is sent to a client.
type event struct {
	Type    events.Type       `json:"type"`
	Action  events.Action     `json:"action"`
	ID      string            `json:"id"`
	At      time.Time         `json:"at"`
	Labels  map[string]string `json:"labels,omitempty"`
	Details []string          `json:"details,omitempty"` // keys and values in turn
}

func (event) Weight() int { return 1 }

// eventsKept is how many past events a client can ask for, as on the engine.
const eventsKept = 256

// eventLog has one record, under recentEvents.
var eventLog = service.NewCollection[chain.List[event]]("docker-events").Growth(eventsGrowth)

// eventsGrowth estimates the memory of the new events. Their labels are already
// counted with their container or image.
func eventsGrowth(after, before chain.List[event]) (size int64) {
	const perEvent = 384
	for _, e := range after.After(before.End()) {
		size += perEvent + int64(len(e.Action)) // an exec's action has its whole command
	}
	return size
}

const recentEvents = "recent"

func emit(tx *service.Tx, e event) {
	e.At = tx.Now()
	recent, _ := eventLog.Get(tx, recentEvents)
	eventLog.Put(tx, recentEvents, recent.Append(e, 2*eventsKept))
}

func (c containerRecord) emit(tx *service.Tx, action events.Action, details ...string) {
	emit(tx, event{
		Type: events.ContainerEventType, Action: action, ID: c.ID, Labels: c.Config.Labels,
		Details: slices.Concat(details, []string{"image", c.Config.Image, "name", c.Name}),
	})
}

// emitLater emits an event of a container from outside a transaction, if the
// container is still there.
func emitLater(in *service.Instance, id string, action events.Action, details ...string) {
	_ = in.Update(func(tx *service.Tx) error { // fails only if the instance has ended
		if c, ok := containers.Get(tx, id); ok {
			c.emit(tx, action, details...)
		}
		return nil
	})
}

func emitPrune(tx *service.Tx, kind events.Type, reclaimed uint64) {
	emit(tx, event{Type: kind, Action: events.ActionPrune, Details: []string{"reclaimed", strconv.FormatUint(reclaimed, 10)}})
}

// wireEvent is an event as it is sent. It adds the three fields that the API
// had before 1.52.
type wireEvent struct {
	Status string `json:"status,omitempty"`
	ID     string `json:"id,omitempty"`
	From   string `json:"from,omitempty"`
	events.Message
}

func (e event) message(legacy bool) wireEvent {
	attributes := maps.Collect(maps.All(e.Labels))
	for i := 0; i+1 < len(e.Details); i += 2 {
		attributes[e.Details[i]] = e.Details[i+1]
	}
	m := wireEvent{Message: events.Message{
		Type: e.Type, Action: e.Action, Actor: events.Actor{ID: e.ID, Attributes: attributes},
		Scope: "local", Time: e.At.Unix(), TimeNano: e.At.UnixNano(),
	}}
	if legacy && (e.Type == events.ContainerEventType || e.Type == events.ImageEventType) {
		m.Status, m.ID, m.From = string(e.Action), e.ID, attributes["image"]
	}
	return m
}

func eventMatches(set filters.Set, m events.Message) bool {
	action, id, name := string(m.Action), m.Actor.ID, m.Actor.Attributes["name"]
	// These actions have a status or a command appended, as in "exec_start: ls". If
	// a filter names one of them, the engine matches all of the filter's values as
	// prefixes.
	byPrefix := slices.ContainsFunc(set["event"], func(v string) bool { return v == "health_status" || v == "exec_create" || v == "exec_start" })
	image := m.Actor.Attributes["image"]
	if m.Type == events.ImageEventType {
		image = name
	}
	for _, subject := range []string{"container", "volume", "network", "daemon", "plugin", "node", "service", "secret", "config"} {
		if !set.Prefix(subject, id, name) {
			return false
		}
	}
	return (set.Exact("event", action) || byPrefix && set.Prefix("event", action)) &&
		set.Exact("type", string(m.Type)) && set.Exact("scope", m.Scope) && set.Labels(m.Actor.Attributes) &&
		set.Any("image", func(v string) bool { return v == id || v == image || v == repositoryOf(id) || v == repositoryOf(image) })
}

func streamEvents(call *service.Call) error {
	since, until, err := timeRange(call)
	if err != nil {
		return err
	}
	query := call.Query()
	if !until.IsZero() && until.Before(since) {
		return refusal.Invalid("`since` time (%s) cannot be after `until` time (%s)", query.Get("since"), query.Get("until"))
	}
	set, err := filters.Parse(query.Get("filters"))
	if err != nil {
		return err
	}
	var recent chain.List[event]
	var w recordWatch[chain.List[event]]
	if err := call.Update(func(tx *service.Tx) error {
		recent, _ = eventLog.Get(tx, recentEvents)
		w = newRecordWatch(tx, eventLog, recentEvents)
		return nil
	}); err != nil {
		return err
	}
	defer w.close()
	defer liveStates.Of(call.Instance).addSubscriber(set)()

	legacy, format := apiBefore(call, "1.52"), types.MediaTypeNDJSON
	if legacy {
		format = types.MediaTypeJSON
	} else if strings.Contains(call.Request.Header.Get("Accept"), types.MediaTypeJSONSequence) &&
		!strings.Contains(call.Request.Header.Get("Accept"), types.MediaTypeNDJSON) {
		format = types.MediaTypeJSONSequence
	}
	call.Header().Set("Content-Type", format)
	call.WriteHeader(http.StatusOK)
	call.Flush()
	seen := recent.End()
	if query.Get("since") != "" || query.Get("until") != "" {
		seen = max(seen-eventsKept, 0)
	}
	send := func(list chain.List[event]) error {
		for _, e := range list.After(seen) {
			m := e.message(legacy)
			if e.At.Before(since) || !until.IsZero() && e.At.After(until) || !eventMatches(set, m.Message) {
				continue
			}
			line, _ := json.Marshal(m) // strings and numbers always encode
			if format == types.MediaTypeJSONSequence {
				line = append([]byte{'\x1e'}, line...)
			}
			if _, err := call.Write(append(line, '\n')); err != nil {
				return err
			}
			call.Flush() // docker-py takes each chunk of the reply for one event
		}
		seen = list.End()
		return nil
	}
	ctx, cancel := untilContext(call, until)
	defer cancel()
	if err := send(recent); err != nil {
		return err
	}
	err = w.until(ctx, func(change service.Change[chain.List[event]]) (bool, error) { return false, send(change.Value) })
	if errors.Is(err, errUntilReached) {
		return nil
	}
	return err
}
