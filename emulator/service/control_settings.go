package service

import (
	"maps"
	"slices"
)

// Controls set several things about a namespace at once: at boot, or through
// [Admin.SetControls]. A nil field changes nothing.
type Controls struct {
	// Snapshot is restored first, and the other fields apply on top of it.
	Snapshot *Snapshot `json:"snapshot"`

	Seed  *uint64      `json:"seed"`
	Clock *ClockChange `json:"clock"`

	// VirtualTime makes injected waits move the clock and take no real time.
	VirtualTime *bool    `json:"virtualTime"`
	Latency     *Latency `json:"latency"`

	// Faults replace the namespace's own rules.
	Faults []Fault `json:"faults"`
}

// Settings are the current values of a namespace's controls.
type Settings struct {
	Namespace   string         `json:"namespace"`
	Seed        uint64         `json:"seed"`
	Clock       Clock          `json:"clock"`
	VirtualTime bool           `json:"virtualTime"`
	Latency     Latency        `json:"latency"`
	Faults      []Fault        `json:"faults"`
	Snapshots   []SnapshotInfo `json:"snapshots"`
}

func (ns *namespace) setSeed(seed uint64) {
	ns.seed.Store(seed)
	ns.random.seed(seed)
}

// prepareControls validates controls, and returns a function that applies them. That
// function can fail only before it has changed anything, so either all of the
// controls take effect or none does.
func (ns *namespace) prepareControls(c Controls) (apply func() error, err error) {
	var saved *snapshot
	if c.Snapshot != nil {
		if saved, err = ns.loadSnapshot(c.Snapshot); err != nil {
			return nil, err
		}
	}
	if c.Clock != nil {
		if err := ns.clock.check(*c.Clock); err != nil {
			return nil, err
		}
	}
	if c.Latency != nil {
		if c.Latency, err = ns.rt.checkLatency(c.Latency); err != nil {
			return nil, err
		}
	}
	if _, err := ns.compileRules(c.Faults); err != nil {
		return nil, err
	}
	return func() error {
		if saved != nil {
			if err := ns.changeHistory(func() error { return ns.restoreLocked(saved) }); err != nil {
				return err
			}
		}
		if c.Seed != nil {
			ns.setSeed(*c.Seed)
		}
		if c.Clock != nil {
			ns.clock.change(*c.Clock)
		}
		if c.VirtualTime != nil {
			ns.virtualTime.Store(*c.VirtualTime)
		}
		if c.Latency != nil {
			ns.latency.Store(c.Latency)
		}
		if c.Faults != nil {
			// They were validated above. Compile them again, so that a relative From or
			// Until counts from the clock's new time.
			rules, _ := ns.compileRules(c.Faults)
			ns.faults.replace(rules, ns.name, 0)
		}
		return nil
	}, nil
}

// compileRules compiles the faults that are to replace this namespace's rules.
func (ns *namespace) compileRules(faults []Fault) ([]*rule, error) {
	rules, err := ns.rt.compileAll(faults, ns.clock.now())
	if len(rules) > maxRules {
		return nil, errTooManyRules
	}
	if slices.ContainsFunc(rules, func(r *rule) bool { return r.Namespace != "" && r.Namespace != ns.name }) {
		return nil, badRequest("a set of faults is for one namespace: add a rule for another by itself")
	}
	return rules, err
}

// applyBoot sets the controls that [Options] gives this namespace. The first
// time, it also creates the namespace's state, after the seed and the clock are
// set.
func (ns *namespace) applyBoot(first bool) error {
	o := &ns.rt.options
	layers := []Controls{
		{Seed: &o.Seed, Clock: &ClockChange{Reset: true}, VirtualTime: new(false), Latency: &Latency{}, Faults: []Fault{}},
		o.Controls,
		o.Namespaces[ns.name],
	}
	set := func(snapshots bool) error {
		for i, layer := range layers {
			if !snapshots {
				layer.Snapshot = nil
			}
			if i == 1 {
				// Each namespace gets its own copy of these rules, with its own counters, so
				// "*" adds nothing.
				layer.Faults = slices.Clone(layer.Faults)
				for j := range layer.Faults {
					if layer.Faults[j].Namespace == allNamespaces {
						layer.Faults[j].Namespace = ""
					}
				}
			}
			apply, err := ns.prepareControls(layer)
			if err == nil {
				err = apply()
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := set(false); err != nil || !first {
		return err
	}
	if err := ns.changeHistory(ns.resetLocked); err != nil || layers[1].Snapshot == nil && layers[2].Snapshot == nil {
		return err
	}
	return set(true)
}

// Settings returns the namespace's controls.
func (a *Admin) Settings() Settings {
	ns := a.namespace()
	settings := Settings{
		Namespace: ns.name, Seed: ns.seed.Load(), Clock: ns.clock.read(), VirtualTime: ns.virtualTime.Load(),
		Latency: Latency{Operations: map[string]Latency{}}, Faults: a.Faults(), Snapshots: a.Snapshots(),
	}
	if l := ns.latency.Load(); l != nil {
		settings.Latency.Delay, settings.Latency.Jitter = l.Delay, l.Jitter
		maps.Copy(settings.Latency.Operations, l.Operations)
	}
	return settings
}

// SetControls applies all of c or, if any of it is invalid, none.
func (a *Admin) SetControls(c Controls) error {
	apply, err := a.namespace().prepareControls(c)
	if err != nil {
		return err
	}
	return apply()
}

// ResetControls puts the controls back as they were at boot. The records stay.
func (a *Admin) ResetControls() error { return a.namespace().applyBoot(false) }
