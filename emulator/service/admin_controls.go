package service

import "slices"

func controlRoutes() []Route {
	return []Route{
		{Method: "GET", Path: "/controls", Summary: "Show all controls", Handler: replyOK(showControls)},
		{Method: "PUT", Path: "/controls", Summary: "Set several controls, all or nothing", Handler: replyOK(putControls), Upload: true},
		{Method: "DELETE", Path: "/controls", Summary: "Put the controls back as at boot", Handler: replyOK(resetControls)},
		{Method: "GET", Path: "/clock", Summary: "Read the clock", Handler: replyOK(showClock)},
		{Method: "POST", Path: "/clock", Summary: "Set, advance, freeze or reset the clock", Handler: replyOK(changeClock)},
		{Method: "GET", Path: "/latency", Summary: "Show the latency", Handler: replyOK(showLatency)},
		{Method: "PUT", Path: "/latency", Summary: "Set the latency", Handler: replyOK(putLatency)},
		{Method: "DELETE", Path: "/latency", Summary: "Remove the latency", Handler: replyOK(clearLatency)},
		{Method: "GET", Path: "/faults", Summary: "List the fault rules", Handler: replyOK(listFaults)},
		{Method: "POST", Path: "/faults", Summary: "Add a rule or a preset", Handler: replyCreated(addFault)},
		{Method: "PUT", Path: "/faults", Summary: "Replace the rules", Handler: replyOK(putFaults)},
		{Method: "DELETE", Path: "/faults", Summary: "Clear the rules, or one with ?id=", Handler: replyOK(clearFaults)},
		{Method: "GET", Path: "/faults/presets", Summary: "List the presets", Handler: replyOK(listPresets)},
		{Method: "POST", Path: "/faults/presets/{name}", Summary: "Add a preset", Handler: replyCreated(addFault)},
		{Method: "GET", Path: "/faults/{id...}", Summary: "Show a rule and its counters", Handler: replyOK(showFault)},
		{Method: "DELETE", Path: "/faults/{id...}", Summary: "Remove a rule", Handler: replyOK(removeFault)},
	}
}

func showControls(_ *Call, a *Admin) (Settings, error) { return a.Settings(), nil }

func putControls(c *Call, a *Admin) (Settings, error) {
	var controls Controls
	err := c.DecodeStrict(&controls)
	if err == nil {
		err = a.SetControls(controls)
	}
	return a.Settings(), err
}

func resetControls(_ *Call, a *Admin) (Settings, error) {
	err := a.ResetControls()
	return a.Settings(), err
}

func showClock(_ *Call, a *Admin) (Clock, error) { return a.Clock(), nil }

func changeClock(c *Call, a *Admin) (Clock, error) {
	var change ClockChange
	err := c.DecodeStrict(&change)
	if err == nil {
		err = a.SetClock(change)
	}
	return a.Clock(), err
}

func showLatency(_ *Call, a *Admin) (Latency, error) { return a.Settings().Latency, nil }

func putLatency(c *Call, a *Admin) (Latency, error) {
	var latency Latency
	err := c.DecodeStrict(&latency)
	if err == nil {
		err = a.SetControls(Controls{Latency: &latency})
	}
	return a.Settings().Latency, err
}

func clearLatency(_ *Call, a *Admin) (Latency, error) {
	err := a.SetControls(Controls{Latency: &Latency{}})
	return a.Settings().Latency, err
}

func listFaults(c *Call, a *Admin) (object, error) {
	faults := []Fault{}
	for _, each := range c.targetNamespaces(a) {
		own, _ := each.namespace().faults.list()
		faults = append(faults, own...)
	}
	shared, _ := c.rt.faults.list()
	return object{"faults": append(faults, shared...)}, nil
}

func addFault(c *Call, a *Admin) (any, error) {
	var f Fault
	if err := c.DecodeStrict(&f); err != nil {
		return nil, err
	}
	if name := c.Param("name"); name != "" {
		f.Preset = name
	}
	rules, err := a.AddFault(f)
	if err != nil || f.Preset != "" {
		return object{"preset": f.Preset, "rules": rules}, err
	}
	return rules[0], nil
}

func putFaults(c *Call, a *Admin) (object, error) {
	var body struct{ Faults []Fault }
	if err := c.DecodeStrict(&body); err != nil {
		return nil, err
	}
	if body.Faults == nil {
		return nil, badRequest(`expected {"faults": […]}`)
	}
	err := a.SetControls(Controls{Faults: body.Faults})
	return object{"faults": a.Faults()}, err
}

func clearFaults(c *Call, a *Admin) (object, error) {
	if c.Query().Has("id") {
		return statusOK(a.RemoveFault(c.Query().Get("id")))
	}
	for _, each := range c.targetNamespaces(a) {
		each.ClearFaults()
	}
	if c.wantsAll() {
		c.rt.faults.replace(nil, allNamespaces, 0)
	}
	return statusOK(nil)
}

func listPresets(c *Call, _ *Admin) (object, error) { return object{"presets": c.rt.Presets()}, nil }

func showFault(c *Call, a *Admin) (Fault, error) {
	faults := a.Faults()
	if i := slices.IndexFunc(faults, func(f Fault) bool { return f.ID == c.Param("id") }); i >= 0 {
		return faults[i], nil
	}
	return Fault{}, notFound("no fault %q", c.Param("id"))
}

func removeFault(c *Call, a *Admin) (object, error) { return statusOK(a.RemoveFault(c.Param("id"))) }
