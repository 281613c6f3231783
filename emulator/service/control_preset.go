package service

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// Preset is a named set of fault rules. Its first rule takes its name as ID,
// so adding it again replaces it.
type Preset struct {
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Rules       []Fault `json:"rules"`
}

var retrySoon = map[string]string{"retry-after": "1"}

var standardPresets = []Preset{
	{"server_error", "Answer 500", []Fault{{Status: http.StatusInternalServerError}}},
	{"bad_gateway", "Answer 502", []Fault{{Status: http.StatusBadGateway}}},
	{"unavailable", "Answer 503, with Retry-After: 1", []Fault{{Status: http.StatusServiceUnavailable, Headers: retrySoon}}},
	{"rate_limited", "Answer 429, with Retry-After: 1", []Fault{{Status: http.StatusTooManyRequests, Headers: retrySoon}}},
	{"gateway_timeout", "Answer 504", []Fault{{Status: http.StatusGatewayTimeout}}},
	{"unauthorized", "Answer 401", []Fault{{Status: http.StatusUnauthorized}}},
	{"forbidden", "Answer 403", []Fault{{Status: http.StatusForbidden}}},
	{"slow", "Wait 2 s, then serve the request", []Fault{{Delay: 2 * time.Second}}},
	{"timeout", "Hold the request for 30 s, then drop it", []Fault{{Timeout: 30 * time.Second}}},
	{"connection_reset", "Close the connection with no reply", []Fault{{Drop: true}}},
	{"truncated_response", "Send the headers, then close the connection", []Fault{{Truncate: new(0)}}},
	{"flaky", "Answer 503 to half of the requests", []Fault{{Status: http.StatusServiceUnavailable, Rate: new(0.5)}}},
}

// MutationPresets returns two presets for an operation, each of which acts on
// one request. <name>_pre_failure answers 503 before anything changes, and
// <name>_accepted_drop carries out the request and loses its reply.
func MutationPresets(name, operationID string) []Preset {
	return []Preset{
		{name + "_pre_failure", "Answer the next " + operationID + " with 503, before it changes anything",
			[]Fault{{OperationID: operationID, Count: new(1), Status: http.StatusServiceUnavailable}}},
		{name + "_accepted_drop", "Carry out the next " + operationID + ", and lose its reply",
			[]Fault{{OperationID: operationID, Count: new(1), Effect: EffectAcceptedDrop}}},
	}
}

// Presets lists the standard presets and then the provider's.
func (rt *Runtime) Presets() []Preset {
	presets := slices.Concat(standardPresets, rt.def.Presets)
	for i := range presets {
		presets[i].Rules = slices.Clone(presets[i].Rules)
		for j, f := range presets[i].Rules {
			presets[i].Rules[j] = f.clone()
		}
	}
	return presets
}

// expandPreset replaces a fault that names a preset with that preset's rules.
func (rt *Runtime) expandPreset(f Fault) ([]Fault, error) {
	if f.Preset == "" {
		return []Fault{f}, nil
	}
	// Search backward, so that a provider's preset overrides a standard one of the
	// same name.
	for _, preset := range slices.Backward(slices.Concat(standardPresets, rt.def.Presets)) {
		if preset.Name != f.Preset {
			continue
		}
		rules := slices.Clone(preset.Rules)
		for i := range rules {
			overrides, target := reflect.ValueOf(f), reflect.ValueOf(&rules[i]).Elem()
			for field := range overrides.NumField() {
				if value := overrides.Field(field); !value.IsZero() {
					target.Field(field).Set(value)
				}
			}
			rules[i].Preset, rules[i].FromPreset, rules[i].ID = "", preset.Name, cmp.Or(f.ID, preset.Name)
			if i > 0 {
				rules[i].ID += "_" + strconv.Itoa(i+1)
			}
		}
		return rules, nil
	}
	return nil, notFound("no preset %q", f.Preset)
}

// compileAll checks faults and expands their presets. It stores nothing.
func (rt *Runtime) compileAll(faults []Fault, now time.Time) ([]*rule, error) {
	if len(faults) > maxRules {
		return nil, errTooManyRules
	}
	var rules []*rule
	for _, given := range faults {
		expanded, err := rt.expandPreset(given)
		if err != nil {
			return nil, err
		}
		for _, f := range expanded {
			r, err := rt.compile(f, now)
			if err != nil {
				return nil, err
			}
			rules = append(rules, r)
		}
	}
	return rules, nil
}
