package service

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"
)

// Latency delays each vendor request by Delay, plus a random time up to Jitter.
// The seed decides that time.
type Latency struct {
	Delay, Jitter time.Duration

	// Operations give some operations, by ID, a latency of their own instead.
	Operations map[string]Latency
}

func (l *Latency) of(operation string) Latency {
	if own, ok := l.Operations[operation]; ok {
		return own
	}
	return *l
}

// MarshalJSON writes the latency as GET /latency does.
func (l Latency) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Delay      millis             `json:"delayMs"`
		Jitter     millis             `json:"jitterMs"`
		Operations map[string]Latency `json:"operations,omitzero"`
	}{millis(l.Delay), millis(l.Jitter), l.Operations})
}

type latencyWire struct{ Delay, DelayMs, Jitter, JitterMs millis }

func (w latencyWire) latency() Latency {
	return Latency{Delay: time.Duration(cmp.Or(w.Delay, w.DelayMs)), Jitter: time.Duration(cmp.Or(w.Jitter, w.JitterMs))}
}

// UnmarshalJSON reads the body of PUT /latency. A bare duration is a delay.
func (l *Latency) UnmarshalJSON(data []byte) error {
	decode := func(data []byte, object any, delay *millis) error {
		if len(data) > 0 && data[0] == '{' {
			return decodeStrict(data, object)
		}
		return delay.UnmarshalJSON(data)
	}
	var wire struct {
		latencyWire
		Operations map[string]json.RawMessage
	}
	if err := decode(data, &wire, &wire.Delay); err != nil {
		return err
	}
	*l = wire.latency()
	l.Operations = map[string]Latency{}
	for id, data := range wire.Operations {
		var own latencyWire
		if err := decode(data, &own, &own.Delay); err != nil {
			return err
		}
		l.Operations[id] = own.latency()
	}
	return nil
}

func (rt *Runtime) checkLatency(l *Latency) (*Latency, error) {
	for id, own := range l.Operations {
		if err := cmp.Or(rt.checkOperation(id), checkWaits(own.Delay, own.Jitter)); err != nil {
			return nil, err
		}
	}
	return &Latency{l.Delay, l.Jitter, maps.Clone(l.Operations)}, checkWaits(l.Delay, l.Jitter)
}
