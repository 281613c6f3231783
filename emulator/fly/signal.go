package fly

import (
	"encoding/json"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/signals"
)

// signal serves a request to signal a machine. No process runs, so only
// SIGKILL, whose effect is certain, changes the state. Other signals only add
// an event.
func (l *lifecycle) signal(s appRequest, m machine) (object, error) {
	var body struct{ Signal signal }
	switch err := s.Decode(&body); {
	case err != nil:
		return nil, err
	case body.Signal == 0:
		return nil, refusal.Invalid("signal is required")
	case m.finalState() != started && m.State != stopping:
		return nil, failedPrecondition("a machine in the state %s cannot be signalled", m.State)
	case body.Signal == signals.Kill:
		l.beginStop(s.tx, m, body.Signal)
	default:
		m.addEvent(s.tx, "signal", byUser)
	}
	return okReply, nil
}

// signal is a signal's number, or zero for none. Fly takes a name, and its own
// client also sends numbers.
type signal int

// parseSignal takes the signals that Fly does: HUP to TERM, except BUS.
func parseSignal(text string) (signal, error) {
	if text == "" {
		return 0, nil
	}
	n, err := signals.Parse(text)
	if err != nil || n < 1 || n > signals.Term || n == signals.Bus {
		return 0, refusal.Invalid("invalid signal %.40q", text)
	}
	return signal(n), nil
}

func (s *signal) UnmarshalJSON(data []byte) (err error) {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	*s, err = parseSignal(text)
	return err
}
