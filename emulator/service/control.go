package service

import (
	"maps"
	"slices"
)

// Admin controls one namespace. Each admin route has a method here or on
// [Runtime]. All are safe for concurrent use.
type Admin struct {
	rt   *Runtime
	name string
	// resolved, if set, is used instead of looking up name. A lookup would create the
	// namespace again if it has been deleted meanwhile.
	resolved *namespace
}

func (a *Admin) namespace() *namespace {
	if a.resolved != nil {
		return a.resolved.booted()
	}
	return a.rt.lookup(a.name)
}

func (ns *namespace) admin() *Admin { return &Admin{ns.rt, ns.name, ns} }

// Instance returns the present instance of the namespace's main branch, on
// which a provider builds its own typed controls.
func (a *Admin) Instance() *Instance { return a.namespace().main.Load() }

// Namespace returns the controls of a namespace, which it makes on first use.
func (rt *Runtime) Namespace(name string) (*Admin, error) {
	if _, err := rt.checkedLookup(name, true); err != nil {
		return nil, err
	}
	return &Admin{rt: rt, name: name}, nil
}

// Namespaces returns the names of the namespaces in use, sorted.
func (rt *Runtime) Namespaces() []string {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	return slices.Sorted(maps.Keys(rt.namespaces))
}

// DeleteNamespace forgets a namespace with all its controls, and ends its waits
// and streams. The default namespace is only reset.
func (rt *Runtime) DeleteNamespace(name string) error {
	if name == DefaultNamespace {
		return rt.Reset()
	}
	if err := checkName("namespace", name); err != nil {
		return err
	}
	rt.mu.Lock()
	ns := rt.namespaces[name]
	delete(rt.namespaces, name)
	rt.mu.Unlock()
	if ns != nil {
		rt.memory.change(func() {}) // its memory is free
		ns.close("the namespace was deleted")
	}
	return nil
}

// Instances returns the present instance of every branch of every namespace.
func (rt *Runtime) Instances() []*Instance {
	var instances []*Instance
	for _, a := range rt.admins() {
		ns := a.namespace()
		ns.mu.Lock()
		for _, name := range slices.Sorted(maps.Keys(ns.branches)) {
			instances = append(instances, ns.branches[name])
		}
		ns.mu.Unlock()
	}
	return instances
}

// admins returns the controls of the namespaces that exist now, by name.
func (rt *Runtime) admins() (all []*Admin) {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(rt.namespaces)) {
		all = append(all, rt.namespaces[name].admin())
	}
	return all
}
