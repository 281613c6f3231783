package service

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultAdminPrefix is where the admin routes are, unless they are moved.
const DefaultAdminPrefix = "/__admin"

// defaultKept is the default for Options.JournalSize and Options.MaxCheckpoints.
const defaultKept = 1000

// Options are the settings that every emulator has. The zero value works.
type Options struct {
	// Seed decides ids, fault rates and jitter.
	Seed uint64

	// AdminPrefix moves the admin routes, the page and the namespace paths.
	AdminPrefix string

	// AdminKey, if set, must come in x-mockingbird-admin-key with admin requests
	// and control headers. The health route and the admin page itself need no key.
	AdminKey string

	// AllowedHosts are the names, besides localhost and IP addresses, that a
	// request over TCP may have in its Host header. Refusing the others keeps out a
	// web page that uses DNS rebinding.
	AllowedHosts []string

	// Controls are what each namespace starts with. Namespaces has further controls
	// for single namespaces, by name, which apply after those.
	Controls   Controls
	Namespaces map[string]Controls

	// JournalSize is the number of entries kept for each namespace. The
	// default is 1,000, and a negative size keeps none.
	JournalSize int

	// MaxCheckpoints is the number kept for each namespace, besides the heads
	// of branches. The default is 1,000. [Limits.MaxMemoryBytes] can leave fewer.
	MaxCheckpoints int

	Limits Limits

	// OnRequest, if set, gets each journal entry, on its request's goroutine.
	OnRequest func(Entry)
}

// Runtime is a running service: an [http.Handler], with the controls of its
// default namespace. Like any handler, it drops a connection by panicking with
// [http.ErrAbortHandler].
type Runtime struct {
	*Admin

	def                 Definition
	options             Options
	layout              *layout
	routes              router
	adminRoutes         router
	standardAdminRoutes []Route
	started             time.Time
	faults              ruleSet       // for all namespaces
	journalSeq          atomic.Uint64 // counts journal entries, for Entry.Seq
	work                workGroup
	inProcess           memoryListener
	memory              memory
	closeOnce           sync.Once
	closeErr            error

	mu         sync.RWMutex
	namespaces map[string]*namespace
	servers    []*http.Server
}

var validPrefix = regexp.MustCompile(`^(/[A-Za-z0-9_-]+)+$`)

// New starts a service. It has no goroutine and no listener until it needs one.
func New(def Definition, o Options) (*Runtime, error) {
	rt, err := build(def, o)
	if err == nil {
		if err = rt.bootNamespaces(); err != nil {
			_ = rt.Close() // it cannot fail before anything has been served
		}
	}
	if err != nil {
		return nil, fmt.Errorf("starting the %s emulator: %w", def.Name, err)
	}
	return rt, nil
}

func build(def Definition, o Options) (rt *Runtime, err error) {
	o.AdminPrefix = cmp.Or(o.AdminPrefix, DefaultAdminPrefix)
	o.JournalSize = max(cmp.Or(o.JournalSize, defaultKept), 0)
	o.MaxCheckpoints = cmp.Or(o.MaxCheckpoints, defaultKept)
	if o.Limits, err = o.Limits.withDefaults(); err != nil {
		return nil, err
	}
	if o.MaxCheckpoints < 0 {
		return nil, errors.New("MaxCheckpoints must not be negative")
	}
	if !validPrefix.MatchString(o.AdminPrefix) {
		return nil, fmt.Errorf("invalid admin prefix %q: use an absolute path of letters, digits, '_' and '-', with no slash at the end", o.AdminPrefix)
	}
	if def.WriteError == nil {
		def.WriteError = func(c *Call, status int, err error) {
			_ = c.JSON(status, map[string]string{"message": err.Error()}) // strings always encode
		}
	}
	if def.NotFound == nil {
		def.NotFound = func(*Call) error { return notFound("page not found") }
	}
	rt = &Runtime{def: def, options: o, started: time.Now(), namespaces: map[string]*namespace{}}
	rt.memory.rt, rt.memory.limit = rt, o.Limits.MaxMemoryBytes
	rt.Admin = &Admin{rt: rt, name: DefaultNamespace}
	if rt.layout, err = newLayout(def.Collections); err != nil {
		return nil, err
	}
	if rt.routes, err = newRouter(def.Routes); err != nil {
		return nil, err
	}
	rt.standardAdminRoutes = standardRoutes()
	if rt.adminRoutes, err = newRouter(slices.Concat(rt.standardAdminRoutes, def.AdminRoutes)); err != nil {
		return nil, fmt.Errorf("admin %w", err)
	}
	return rt, rt.checkDefinition()
}

func (rt *Runtime) checkDefinition() error {
	if err := checkName("service", rt.def.Name); err != nil {
		return err
	}
	for _, patterns := range rt.routes {
		for _, p := range patterns {
			if p.ID == "" {
				return fmt.Errorf("route %s %s has no ID", p.Method, p.Path)
			}
			if p.overlaps(rt.options.AdminPrefix) {
				return fmt.Errorf("the admin prefix %s collides with the route %s %s: choose another", rt.options.AdminPrefix, p.Method, p.Path)
			}
		}
	}
	for _, action := range rt.def.Actions {
		if rt.layout.named(action.Collection) == nil || rt.adminRoutes.match(http.MethodPost, action.Path, new([maxParams]string)) == nil {
			return fmt.Errorf("action %q needs the collection %q and the admin route POST %s", action.Label, action.Collection, action.Path)
		}
	}
	for _, preset := range rt.def.Presets {
		if _, err := rt.compileAll(preset.Rules, rt.started); err != nil {
			return fmt.Errorf("preset %s: %w", preset.Name, err)
		}
	}
	return nil
}

func (rt *Runtime) bootNamespaces() error {
	for _, name := range append([]string{DefaultNamespace}, slices.Sorted(maps.Keys(rt.options.Namespaces))...) {
		ns, err := rt.checkedLookup(name, true)
		if err != nil {
			return err
		}
		if ns.bootErr != nil {
			return fmt.Errorf("namespace %s: %w", name, ns.bootErr)
		}
	}
	return nil
}

// Routes returns the vendor's routes, as the provider declared them.
func (rt *Runtime) Routes() []Route { return slices.Clone(rt.def.Routes) }

const (
	reasonClosed = "it is closed"
	closeTimeout = 10 * time.Second
)

// Close stops the listeners, ends every connection, wait, stream and timer,
// and waits for handlers and for the goroutines of [Instance.Go]. It fails if
// they have not returned after 10 seconds. It may be repeated.
func (rt *Runtime) Close() error {
	rt.closeOnce.Do(func() {
		idle := rt.work.close()
		rt.mu.Lock()
		servers, namespaces := rt.servers, slices.Collect(maps.Values(rt.namespaces))
		rt.mu.Unlock()
		for _, server := range servers {
			rt.closeErr = errors.Join(rt.closeErr, server.Close())
		}
		for _, ns := range namespaces {
			ns.close(reasonClosed)
		}
		timeout := time.NewTimer(closeTimeout)
		defer timeout.Stop()
		select {
		case <-idle:
		case <-timeout.C:
			rt.closeErr = errors.Join(rt.closeErr, fmt.Errorf(
				"closing the %s emulator: a handler or goroutine still runs %v after its context ended", rt.def.Name, closeTimeout))
		}
	})
	return rt.closeErr
}
