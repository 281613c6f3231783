package service

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

// DefaultNamespace is the namespace of a request that names none.
const DefaultNamespace = "default"

// maxNamespaces limits the namespaces that requests can create.
const maxNamespaces = 100_000

type namespace struct {
	rt   *Runtime
	name string
	boot sync.Once

	clock       clock
	faults      ruleSet
	random      seededRandom
	journal     journal
	seed        atomic.Uint64
	latency     atomic.Pointer[Latency]
	virtualTime atomic.Bool
	main        atomic.Pointer[Instance]

	// mu is held during a transaction or a change of history, and guards the fields
	// below.
	mu              sync.Mutex
	branches        map[string]*Instance
	checkpoints     []*checkpoint // guarded by memory.mu instead
	checkpointCount uint64
	snapshots       map[string]*snapshot
	snapshotCount   int
	retired         []*Instance // stopped, but their OnEnd functions have not run yet
	closed          bool
	bootErr         error
}

func checkName(kind, name string) error {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
	// A URL's path cannot hold "." or ".." as a name.
	if len(name) > 64 || strings.Trim(name, allowed) != "" || name == "" || name == "." || name == ".." {
		return badRequest("invalid %s name %.80q: use 1 to 64 letters, digits, '_', '.' and '-'", kind, name)
	}
	return nil
}

// checkedLookup is lookup for a name that comes from a user. It refuses an invalid
// name, and a new namespace beyond the limit or without create.
func (rt *Runtime) checkedLookup(name string, create bool) (*namespace, error) {
	rt.mu.RLock()
	ns, known := rt.namespaces[name]
	full := len(rt.namespaces) >= maxNamespaces
	rt.mu.RUnlock()
	if known {
		return ns.booted(), nil
	}
	switch err := checkName("namespace", name); {
	case err != nil:
		return nil, err
	case !create && name != DefaultNamespace:
		return nil, Errorf(http.StatusGone, "there is no namespace %s", name)
	case full:
		return nil, conflict("an emulator holds at most %d namespaces: delete those that are done with", maxNamespaces)
	}
	return rt.lookup(name), nil
}

// lookup returns a namespace, and makes it on first use. If the namespace
// cannot start, or the runtime is closed, its main instance has already ended,
// and the cause of that instance's context is the reason.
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

// booted returns ns once it has its initial controls and state. The first
// caller sets them, and the others wait.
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
	_ = ns.changeHistory(func() error {
		ns.closed = true
		ns.retireLocked(ns.main.Load(), reason)
		for _, in := range ns.branches {
			ns.retireLocked(in, reason)
		}
		return nil
	})
}
