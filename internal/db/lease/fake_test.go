package lease_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// This file is a server in memory, for use in a synctest bubble. Every call to it
// takes a little time and can be made to fail. It reports a call that breaks one of
// the package's promises as a test error.

var (
	errInjected = errors.New("injected failure")
	errDead     = errors.New("the process has died")
	errStopped  = errors.New("the server has stopped")
	errExit     = errors.New("the server ran out of memory")
	errMissing  = errors.New("no such database")
	errRefused  = errors.New("wrong password")
)

const (
	templateBytes = 100
	// foreignName looks like one of ours, but no ledger lists it.
	foreignName = ledger.NamePrefix + "0123456789abcdef"
)

// config is what kind of servers a world has.
type config struct {
	name      string
	features  lease.Features
	fence     bool
	recycles  bool
	rename    bool // clients know a password that a fence cannot take away for good
	existing  bool
	stateless bool
	budget    int64
}

// fault is what goes wrong at a call.
type fault string

const (
	noFault    fault = ""
	failBefore fault = "failure"
	failAfter  fault = "failure after the effect"
	death      fault = "death of the process"
	crash      fault = "crash of the server"
)

// world is all servers and processes of one scenario.
type world struct {
	t *testing.T
	config

	mu      sync.Mutex // guards the world and everything in it
	latency *rand.Rand
	calls   int
	inject  func(call int, op string) fault // may be nil
	slow    map[string]time.Duration        // extra time, by operation
	servers []*fakeServer
	lost    []error // what each Find that started a server was told
}

func newWorld(t *testing.T, c config, seed uint64) *world {
	return &world{t: t, config: c, latency: rand.New(rand.NewPCG(seed, 0))}
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// process stands for one test binary.
type process struct {
	*world
	manager lease.Manager
	run     string
	ctx     context.Context // ends when it dies
	die     context.CancelFunc
}

func (w *world) newProcess(run string) *process {
	p := &process{world: w, run: run}
	p.ctx, p.die = context.WithCancel(w.t.Context())
	return p
}

func (p *process) dead() bool { return p.ctx.Err() != nil }

// call runs effect under the world's lock, unless a fault prevents it. s may be nil.
func (p *process) call(ctx context.Context, s *fakeServer, op string, effect func() error) error {
	p.mu.Lock()
	delay := time.Duration(p.latency.Int64N(int64(2*time.Millisecond))) + p.slow[op]
	p.mu.Unlock()
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead() {
		return errDead
	}
	f := noFault
	if p.calls++; p.inject != nil {
		f = p.inject(p.calls, op)
	}
	if f == crash && s != nil {
		s.stop()
	}
	switch {
	case s != nil && s.stopped:
		return errStopped
	case s != nil && s.refusing:
		return errRefused
	case f == death:
		p.die()
		return errDead
	case f == failBefore:
		return fmt.Errorf("%s: %w", op, errInjected)
	}
	if err := effect(); err != nil || f != failAfter {
		return err
	}
	return fmt.Errorf("%s: %w", op, errInjected)
}

type fakeServer struct {
	key       string // of its source
	entries   map[string]ledger.Entry
	databases map[string]*fakeDatabase
	state     []string
	sessions  map[string]*fakeAdmin
	exited    chan struct{}

	retired, stopped, refusing bool
	cloneErr, sealErr          error
}

type fakeDatabase struct {
	schema        string // the key of the one that was applied
	dirty, sealed bool
	fenced, kept  bool
	login         *fakeClient // the latest, whose password works
	holder        *process    // set while a test has it
}

func (d *fakeDatabase) held() bool { return d.holder != nil && !d.holder.dead() }

func (s *fakeServer) stop() {
	if !s.stopped {
		s.stopped = true
		close(s.exited)
	}
}

func (s *fakeServer) entryOf(name string) (ledger.Entry, bool) {
	for _, e := range s.entries {
		if e.Name == name {
			return e, true
		}
	}
	return ledger.Entry{}, false
}

func (s *fakeServer) alive(id string) bool {
	a := s.sessions[id]
	return a != nil && !a.closed && !a.seemsDead && !a.dead()
}

// reap does what a run's reaper does after the run's last process has ended.
func (w *world) reap(run string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.servers {
		for id, e := range s.entries {
			if !w.existing && e.Run == run && e.State != inventory.Kept {
				w.remove(s, e.Name)
				delete(s.entries, id)
			}
		}
	}
}

func (w *world) remove(s *fakeServer, name string) {
	if d := s.databases[name]; name == foreignName || d != nil && (d.held() || d.kept) {
		w.t.Errorf("%s was dropped, but is foreign, kept or in use: %+v", name, d)
	}
	delete(s.databases, name)
}

// source leads to the common server if key is empty, and otherwise to a server apart.
func (p *process) source(key string) lease.Source {
	return lease.Source{Key: key, Find: func(ctx context.Context, lost error) (lease.Server, error) {
		var s *fakeServer
		err := p.call(ctx, nil, "Find", func() error {
			i := slices.IndexFunc(p.servers, func(s *fakeServer) bool { return s.key == key && !s.retired && !s.stopped })
			if i >= 0 {
				s = p.servers[i]
				return nil
			}
			s = &fakeServer{
				key: key, entries: map[string]ledger.Entry{}, databases: map[string]*fakeDatabase{foreignName: {}},
				state: []string{"role admin"}, sessions: map[string]*fakeAdmin{}, exited: make(chan struct{}),
			}
			p.servers, p.lost = append(p.servers, s), append(p.lost, lost)
			return nil
		})
		host := fakeHost{p, s}
		return lease.Server{
			Host: host, Connect: host.connect, Refused: func(err error) bool { return errors.Is(err, errRefused) },
			Kind: "fake", Run: p.run, Existing: p.existing, Apart: key != "", Stateless: p.stateless, Budget: p.budget, RenameOnReset: p.rename,
		}, err
	}}
}

type fakeHost struct {
	*process
	server *fakeServer
}

func (h fakeHost) Retire(ctx context.Context) error {
	if h.existing {
		h.t.Error("an existing server was retired")
	}
	return h.call(ctx, nil, "Retire", func() error {
		h.server.retired = true
		return nil
	})
}

func (h fakeHost) Replaced(context.Context) bool    { return false }
func (h fakeHost) KeepAwake(context.Context) func() { return func() {} }

func (h fakeHost) Stopped(context.Context) (stopped bool) {
	h.locked(func() { stopped = h.server.stopped })
	return stopped
}

func (h fakeHost) WatchExit(ctx context.Context) error {
	select {
	case <-h.server.exited:
		return errExit
	case <-ctx.Done():
		return nil
	}
}

func (h fakeHost) connect(ctx context.Context, id string) (lease.Admin, error) {
	if err := h.call(ctx, h.server, "Connect", func() error { return nil }); err != nil {
		return nil, err
	}
	a := &fakeAdmin{fakeHost: h, id: id, unused: map[*fakeClient]bool{}}
	h.locked(func() { h.server.sessions[id] = a })
	return a, nil
}

// fakeAdmin is a lease.Admin and its ledger.
type fakeAdmin struct {
	fakeHost
	id        string
	closed    bool
	seemsDead bool                 // it has lost the connection that shows it to be alive
	unused    map[*fakeClient]bool // open clients that no test has had
}

func (a *fakeAdmin) do(ctx context.Context, op string, effect func(*fakeServer) error) error {
	defer a.locked(func() {
		if a.closed {
			a.t.Errorf("%s ran on a closed session", op)
		}
	})
	return a.call(ctx, a.server, op, func() error { return effect(a.server) })
}

func (a *fakeAdmin) Ledger() ledger.Ledger { return a }

func (a *fakeAdmin) Features() lease.Features {
	features := a.features
	if a.recycles {
		features.Recycle = a.recycle
	}
	return features
}

func (a *fakeAdmin) recycle(ctx context.Context, template, used, name string) error {
	return a.do(ctx, "Recycle", func(s *fakeServer) error {
		from, old := s.databases[template], s.databases[used]
		if from == nil || old == nil {
			return errMissing
		}
		if e, _ := s.entryOf(used); e.State != inventory.Used || old.held() || old.kept || old.schema != from.schema {
			a.t.Errorf("%s was recycled while kept, in use or of another template: %+v", used, e)
		}
		a.remove(s, used)
		a.create(name, from.schema)
		return nil
	})
}

func (a *fakeAdmin) Entries(ctx context.Context) (entries []ledger.Entry, err error) {
	err = a.do(ctx, "Entries", func(s *fakeServer) error {
		entries = slices.Collect(maps.Values(s.entries))
		return nil
	})
	return entries, err
}

func (a *fakeAdmin) Add(ctx context.Context, e ledger.Entry) (added bool, err error) {
	err = a.do(ctx, "Add "+string(e.State), func(s *fakeServer) error {
		if _, taken := s.entries[e.ID]; !taken {
			s.entries[e.ID], added = e, true
		}
		return nil
	})
	return added && err == nil, err
}

func (a *fakeAdmin) Swap(ctx context.Context, old, next ledger.Entry) (swapped bool, err error) {
	err = a.do(ctx, "Swap "+string(next.State), func(s *fakeServer) error {
		e, ok := s.entries[old.ID]
		if swapped = ok && e.Name == old.Name && e.State == old.State && e.Owner == old.Owner; !swapped {
			return nil
		}
		if e.Owner != a.id && s.alive(e.Owner) && e.State != inventory.Used {
			a.t.Errorf("a live session's entry was taken over: %+v", e)
		}
		s.entries[old.ID] = next
		return nil
	})
	return swapped && err == nil, err
}

func (a *fakeAdmin) Remove(ctx context.Context, e ledger.Entry) error {
	return a.do(ctx, "Remove", func(s *fakeServer) error {
		if s.databases[e.Name] != nil {
			a.t.Errorf("the entry of %s was removed before its database", e.Name)
		}
		if s.entries[e.ID].Name == e.Name {
			delete(s.entries, e.ID)
		}
		return nil
	})
}

func (a *fakeAdmin) Alive(ctx context.Context, id string) (alive bool, err error) {
	err = a.do(ctx, "Alive", func(s *fakeServer) error {
		alive = s.alive(id)
		return nil
	})
	return alive && err == nil, err
}

func (a *fakeAdmin) ServerState(ctx context.Context) (state []string, err error) {
	err = a.do(ctx, "ServerState", func(s *fakeServer) error {
		state = slices.Clone(s.state)
		return nil
	})
	return state, err
}

func (a *fakeAdmin) create(name, schema string) {
	if _, listed := a.server.entryOf(name); !listed && !a.seemsDead || a.server.databases[name] != nil {
		a.t.Errorf("%s was created twice, or with no entry in the ledger", name)
	}
	a.server.databases[name] = &fakeDatabase{schema: schema}
}

func (a *fakeAdmin) Create(ctx context.Context, name string) error {
	return a.do(ctx, "Create", func(*fakeServer) error {
		a.create(name, "")
		return nil
	})
}

func (a *fakeAdmin) Drop(ctx context.Context, name string) error {
	return a.do(ctx, "Drop", func(s *fakeServer) error {
		// If the process died now, such an entry would offer a database that is gone.
		if e, _ := s.entryOf(name); e.State == inventory.Template || e.State == inventory.Spare {
			a.t.Errorf("%s was dropped while listed as a %s", name, e.State)
		}
		a.remove(s, name)
		return nil
	})
}

func (a *fakeAdmin) Seal(ctx context.Context, template string) (int64, error) {
	return templateBytes, a.do(ctx, "Seal", func(s *fakeServer) error {
		if s.databases[template] == nil {
			return errMissing
		}
		s.databases[template].sealed = true
		return s.sealErr
	})
}

func (a *fakeAdmin) Clone(ctx context.Context, template, name string) error {
	return a.do(ctx, "Clone", func(s *fakeServer) error {
		from := s.databases[template]
		switch {
		case s.cloneErr != nil:
			return s.cloneErr
		case from == nil:
			return errMissing
		case !from.sealed:
			a.t.Errorf("%s was cloned before it was sealed", template)
		}
		a.create(name, from.schema)
		return nil
	})
}

func (a *fakeAdmin) Open(ctx context.Context, name, _ string) (lease.Client, error) {
	c := &fakeClient{admin: a, name: name}
	err := a.do(ctx, "Open", func(s *fakeServer) error {
		if c.database = s.databases[name]; c.database == nil {
			return errMissing
		}
		c.database.login, c.database.fenced = c, false
		return nil
	})
	if err != nil {
		return nil, err
	}
	a.locked(func() { a.unused[c] = true })
	return c, nil
}

func (a *fakeAdmin) Close() error {
	a.locked(func() {
		if a.closed || len(a.unused) > 0 {
			a.t.Errorf("a session closed twice, or before its %d unused clients", len(a.unused))
		}
		a.closed = true
	})
	return nil
}

type fakeClient struct {
	admin    *fakeAdmin
	name     string
	database *fakeDatabase
}

// canConnect needs the world's lock.
func (c *fakeClient) canConnect() bool {
	s := c.admin.server
	d := s.databases[c.name]
	return !s.stopped && d != nil && !d.fenced && (d.login == c || c.admin.rename)
}

func (c *fakeClient) Begin(ctx context.Context) error {
	err := c.admin.do(ctx, "Begin", func(*fakeServer) error { return nil })
	if err == nil {
		c.Close() // from now on the test closes it
	}
	return err
}

func (c *fakeClient) Fence(ctx context.Context) (reusable bool, err error) {
	if !c.admin.fence {
		return false, errors.ErrUnsupported
	}
	return true, c.admin.do(ctx, "Fence", func(*fakeServer) error {
		c.database.fenced, c.database.login = true, nil
		return nil
	})
}

func (c *fakeClient) Reset(ctx context.Context, name string) error {
	return c.admin.do(ctx, "Reset", func(*fakeServer) error {
		if !c.database.fenced || c.database.held() || c.database.kept {
			c.admin.t.Errorf("%s was reset while open, kept or in use", c.name)
		}
		if name == c.name {
			c.database.dirty = false
		} else {
			c.admin.create(name, c.database.schema)
		}
		return nil
	})
}

func (c *fakeClient) Close() { c.admin.locked(func() { delete(c.admin.unused, c) }) }

// roleSchema is the key of the schema that also changes its server's state.
const roleSchema = "roles"

func schema(key string, scope lease.Scope) lease.Schema {
	return lease.Schema{Key: key, Origin: key, Scope: scope, Apply: func(ctx context.Context, admin lease.Admin, name string) error {
		return admin.(*fakeAdmin).do(ctx, "Apply", func(s *fakeServer) error {
			if s.databases[name] == nil {
				return errMissing
			}
			if key == roleSchema {
				if slices.Contains(s.state, "role app") {
					return errors.New("the role exists")
				}
				s.state = append(s.state, "role app")
			}
			s.databases[name].schema = key
			return nil
		})
	}}
}
