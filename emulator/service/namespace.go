package service

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// DefaultNamespace is the namespace of a request that names none.
const DefaultNamespace = "default"

// maxNamespaces bounds those that requests bring into being.
const maxNamespaces = 100_000

type namespace struct {
	rt   *Runtime
	name string
	boot sync.Once

	clock       clock
	faults      ruleSet
	chance      chance
	journal     journal
	seed        atomic.Uint64
	latency     atomic.Pointer[Latency]
	virtualTime atomic.Bool
	main        atomic.Pointer[Instance]

	// mu makes transactions and changes of history take turns.
	mu              sync.Mutex
	branches        map[string]*Instance
	checkpoints     []*checkpoint
	checkpointCount uint64
	snapshots       map[string]*snapshot
	snapshotCount   int
	retired         []*Instance // ended, and not yet finished
	closed          bool
	bootErr         error
}

func checkName(kind, name string) error {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
	// A name of dots alone could not be spelt in a URL's path.
	if len(name) > 64 || strings.Trim(name, allowed) != "" || name == "" || name == "." || name == ".." {
		return badRequest("invalid %s name %.80q: use 1 to 64 letters, digits, '_', '.' and '-'", kind, name)
	}
	return nil
}

// admit returns the namespace that a request names.
func (rt *Runtime) admit(name string) (*namespace, error) {
	rt.mu.RLock()
	_, known := rt.namespaces[name]
	full := len(rt.namespaces) >= maxNamespaces
	rt.mu.RUnlock()
	if !known {
		if err := checkName("namespace", name); err != nil {
			return nil, err
		}
		if full {
			return nil, conflict("an emulator holds at most %d namespaces: delete those that are done with", maxNamespaces)
		}
	}
	return rt.lookup(name), nil
}

// lookup returns a namespace, and makes it on first use. If it cannot boot, or
// the runtime is closed, its main instance has ended and says why.
func (rt *Runtime) lookup(name string) *namespace {
	rt.mu.RLock()
	ns := rt.namespaces[name]
	rt.mu.RUnlock()
	if ns == nil {
		rt.mu.Lock()
		if ns = rt.namespaces[name]; ns == nil {
			ns = &namespace{rt: rt, name: name, branches: map[string]*Instance{}, snapshots: map[string]*snapshot{}}
			ns.main.Store(ns.newInstance(MainBranch, rt.layout.empty()))
			rt.namespaces[name] = ns
		}
		rt.mu.Unlock()
	}
	return ns.booted()
}

// booted waits for the namespace's boot, which its first user carries out.
func (ns *namespace) booted() *namespace {
	ns.boot.Do(func() {
		if ns.rt.work.closed() {
			ns.close(reasonClosed)
		} else if ns.bootErr = ns.applyBoot(true); ns.bootErr != nil {
			ns.close(ns.bootErr.Error())
		}
	})
	return ns
}

func (ns *namespace) close(reason string) {
	// The only error is that it is closed already.
	_ = ns.rearrange(func() error {
		ns.closed = true
		ns.retireLocked(ns.main.Load(), reason)
		for _, in := range ns.branches {
			ns.retireLocked(in, reason)
		}
		return nil
	})
}

// Admin controls one namespace. Each admin route has a method here or on
// [Runtime]. All are safe for concurrent use.
type Admin struct {
	rt   *Runtime
	name string
	// pinned is set where using a namespace that has been deleted must not make it anew.
	pinned *namespace
}

func (a *Admin) namespace() *namespace {
	if a.pinned != nil {
		return a.pinned.booted()
	}
	return a.rt.lookup(a.name)
}

func (ns *namespace) admin() *Admin { return &Admin{ns.rt, ns.name, ns} }

// Instance returns the present instance of the namespace's main branch, on
// which a provider builds its own typed controls.
func (a *Admin) Instance() *Instance { return a.namespace().main.Load() }

// Namespace returns the controls of a namespace, which it makes on first use.
func (rt *Runtime) Namespace(name string) (*Admin, error) {
	if _, err := rt.admit(name); err != nil {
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
