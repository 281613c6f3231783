package service

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// EffectAcceptedDrop is the [Fault.Effect] that carries out a request and then
// loses its reply: the connection is closed as soon as a transaction that
// called [Tx.Accept] commits. A request that is refused is answered as usual,
// and does not count as a hit.
// The service's name may come first, as in "docker.accepted_drop".
const EffectAcceptedDrop = "accepted_drop"

// allNamespaces is the Fault.Namespace that applies a rule in every namespace.
const allNamespaces = "*"

// Fault is a rule that delays, fails or drops requests to the vendor's API.
// Rules run in the order that they were added, until one answers, drops or
// times out.
type Fault struct {
	// ID defaults to fault_<n>. A rule replaces one with the same ID.
	ID string `json:"id,omitempty"`

	// Namespace defaults to the one that the rule is added through. With "*", the
	// rule applies in every namespace.
	Namespace string `json:"namespace,omitempty"`

	// Preset names a preset, whose rules the other fields then override.
	Preset string `json:"preset,omitempty"`

	// FromPreset names the preset that a stored rule came from.
	FromPreset string `json:"fromPreset,omitempty"`

	// A request must meet all of these that are set. In RequestHeaders and
	// Query, "*" stands for any value.
	OperationID    string            `json:"operationId,omitempty"`
	Method         string            `json:"method,omitempty"`
	Path           string            `json:"path,omitempty"`
	PathPrefix     string            `json:"pathPrefix,omitempty"`
	PathPattern    string            `json:"pathPattern,omitempty"` // an unanchored regular expression
	RequestHeaders map[string]string `json:"requestHeaders,omitempty"`
	Query          map[string]string `json:"query,omitempty"`

	After int      `json:"after,omitempty"` // let this many matches pass first
	Every int      `json:"every,omitempty"` // then hit each nth
	Count *int     `json:"count,omitempty"` // at most this many times
	Rate  *float64 `json:"rate,omitempty"`  // with this probability, from 0 to 1, drawn from the seed
	From  Moment   `json:"from,omitzero"`   // inclusive
	Until Moment   `json:"until,omitzero"`  // exclusive

	// Status, if set, is sent and the handler does not run. Body is JSON: a string
	// is sent as its text, and null as no body. Without Body, the reply is an error
	// in the vendor's format.
	Status  int               `json:"status,omitempty"`
	Body    json.RawMessage   `json:"body,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`

	Delay   time.Duration `json:"-"` // wait first
	Jitter  time.Duration `json:"-"` // and up to this much more
	Timeout time.Duration `json:"-"` // hold the request, then drop it
	Drop    bool          `json:"drop,omitempty"`

	// Truncate cuts the connection after this many bytes of the reply's body.
	Truncate *int `json:"truncate,omitempty"`

	// Effect is [EffectAcceptedDrop], or a name from one of the provider's
	// presets that it looks for with [Call.Effect].
	Effect string          `json:"effect,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`

	// Seen counts the requests that a stored rule has matched, and Hits those that
	// it has acted on.
	Seen int `json:"seen"`
	Hits int `json:"hits"`
}

// Moment is a time on the namespace's clock. It is At if that is set, and
// otherwise the duration In after the rule is added.
type Moment struct {
	At time.Time
	In time.Duration
}

// MarshalJSON writes an instant or a duration.
func (m Moment) MarshalJSON() ([]byte, error) {
	if m.At.IsZero() {
		return json.Marshal(m.In.String())
	}
	return json.Marshal(m.At)
}

// UnmarshalJSON reads an instant, or a duration with a unit.
func (m *Moment) UnmarshalJSON(data []byte) error {
	text := jsonText(data)
	if text == "" {
		return nil
	}
	var err error
	if strings.ContainsAny(text[len(text)-1:], "smhd") {
		m.In, err = parseDuration(text)
	} else {
		m.At, err = parseInstant(text)
	}
	return err
}

func (m Moment) absolute(now time.Time) Moment {
	if m.At.IsZero() && m.In != 0 {
		return Moment{At: now.Add(m.In)}
	}
	return Moment{At: m.At}
}

type plainFault Fault

// MarshalJSON writes the rule as the admin routes list it.
func (f Fault) MarshalJSON() ([]byte, error) {
	var remaining *int
	if f.Count != nil {
		remaining = new(max(*f.Count-f.Hits, 0))
	}
	return json.Marshal(struct {
		plainFault
		Delay     millis `json:"delayMs,omitempty"`
		Jitter    millis `json:"jitterMs,omitempty"`
		Timeout   millis `json:"timeoutMs,omitempty"`
		Remaining *int   `json:"remaining"`
	}{plainFault(f), millis(f.Delay), millis(f.Jitter), millis(f.Timeout), remaining})
}

// UnmarshalJSON reads a rule, and refuses unknown fields.
func (f *Fault) UnmarshalJSON(data []byte) error {
	var wire struct {
		plainFault
		Delay, DelayMs, LatencyMs millis
		Jitter, JitterMs          millis
		Timeout, TimeoutMs        millis
		Remaining                 *int // derived, and accepted so that a listed rule can be sent back
	}
	if err := decodeStrict(data, &wire); err != nil {
		return err
	}
	*f = Fault(wire.plainFault)
	f.Delay = time.Duration(cmp.Or(wire.Delay, wire.DelayMs, wire.LatencyMs))
	f.Jitter = time.Duration(cmp.Or(wire.Jitter, wire.JitterMs))
	f.Timeout = time.Duration(cmp.Or(wire.Timeout, wire.TimeoutMs))
	return nil
}

// clone returns a deep copy, so that a caller cannot change a stored rule.
func (f Fault) clone() Fault {
	f.RequestHeaders, f.Query, f.Headers = maps.Clone(f.RequestHeaders), maps.Clone(f.Query), maps.Clone(f.Headers)
	f.Body, f.Params = slices.Clone(f.Body), slices.Clone(f.Params)
	f.Count, f.Rate, f.Truncate = clonePointer(f.Count), clonePointer(f.Rate), clonePointer(f.Truncate)
	return f
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// rule is a Fault that has been validated, with its PathPattern compiled.
type rule struct {
	Fault
	pattern *regexp.Regexp
}

// maxWait is the longest injected wait. Several of them can be added without
// overflowing a Duration.
const maxWait = 366 * 24 * time.Hour

func checkWaits(waits ...time.Duration) error {
	if slices.Min(waits) < 0 || slices.Max(waits) > maxWait {
		return badRequest("a delay, jitter or timeout must be between 0 and a year")
	}
	return nil
}

func (rt *Runtime) checkOperation(id string) error {
	if !slices.ContainsFunc(rt.def.Routes, func(r Route) bool { return r.ID == id }) {
		return badRequest("%s has no operation %q", rt.def.Name, id)
	}
	return nil
}

func (rt *Runtime) compile(f Fault, now time.Time) (*rule, error) {
	switch {
	case f.Status == 0 && f.Delay == 0 && f.Jitter == 0 && f.Timeout == 0 && !f.Drop && f.Truncate == nil && f.Effect == "":
		return nil, badRequest("a fault needs an action: status, delay, jitter, timeout, drop, truncate or effect")
	case f.Status != 0 && (f.Status < 200 || f.Status > 599):
		return nil, badRequest("a fault's status must be from 200 to 599, not %d", f.Status)
	case min(f.After, f.Every, f.Seen, f.Hits) < 0, f.Count != nil && *f.Count < 0, f.Truncate != nil && *f.Truncate < 0:
		return nil, badRequest("a fault's after, every, count and truncate must not be negative")
	case f.Rate != nil && !(*f.Rate >= 0 && *f.Rate <= 1):
		return nil, badRequest("a fault's rate must be from 0 to 1")
	case f.Body != nil && !json.Valid(f.Body), f.Params != nil && !json.Valid(f.Params):
		return nil, badRequest("a fault's body and params must be JSON")
	case f.Effect != "" && !rt.knowsEffect(f.Effect):
		return nil, badRequest("%s has no effect %q", rt.def.Name, f.Effect)
	}
	if err := checkWaits(f.Delay, f.Jitter, f.Timeout); err != nil {
		return nil, err
	}
	if f.OperationID != "" {
		if err := rt.checkOperation(f.OperationID); err != nil {
			return nil, err
		}
	}
	if f.Namespace != "" && f.Namespace != allNamespaces {
		if err := checkName("namespace", f.Namespace); err != nil {
			return nil, err
		}
	}
	r := &rule{Fault: f.clone()}
	r.From, r.Until = f.From.absolute(now), f.Until.absolute(now)
	if f.PathPattern != "" {
		var err error
		if r.pattern, err = regexp.Compile(f.PathPattern); err != nil {
			return nil, badRequest("invalid pathPattern: %w", err)
		}
	}
	return r, nil
}

func (rt *Runtime) isAcceptedDrop(effect string) bool {
	return strings.TrimPrefix(effect, rt.def.Name+".") == EffectAcceptedDrop
}

func (rt *Runtime) knowsEffect(effect string) bool {
	return rt.isAcceptedDrop(effect) || slices.ContainsFunc(rt.def.Presets, func(p Preset) bool {
		return slices.ContainsFunc(p.Rules, func(f Fault) bool { return f.Effect == effect })
	})
}

func (r *rule) usedUp() bool { return r.Count != nil && r.Hits >= *r.Count }

func (r *rule) matches(c *Call, now time.Time) bool {
	switch {
	case r.usedUp(),
		!r.From.At.IsZero() && now.Before(r.From.At),
		!r.Until.At.IsZero() && !now.Before(r.Until.At),
		r.OperationID != "" && r.OperationID != c.entry.OperationID,
		r.Method != "" && !strings.EqualFold(r.Method, c.Request.Method),
		r.Path != "" && r.Path != c.Path,
		!strings.HasPrefix(c.Path, r.PathPrefix),
		r.pattern != nil && !r.pattern.MatchString(c.Path):
		return false
	}
	has := func(values []string, want string) bool {
		return want == "*" && len(values) > 0 || slices.Contains(values, want)
	}
	for name, want := range r.RequestHeaders {
		if !has(c.Request.Header[http.CanonicalHeaderKey(name)], want) {
			return false
		}
	}
	for name, want := range r.Query {
		if !has(c.Query()[name], want) {
			return false
		}
	}
	return true
}
