package lease

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// existingBudget is the room that templates may take on an existing server.
const existingBudget = 4 << 30

// servers are those that this process has leased from, so that a warm
// acquisition makes no call to the engine.
var servers registry[*server]

// runWithoutEngine stands for the run on existing servers, which need no record
// and no watchdog. It is read before the test cache sees reads.
var runWithoutEngine = cmp.Or(os.Getenv(run.IDVariable), run.RandomID())

// server is a shared or existing server, as this process knows it.
type server struct {
	dialect *Dialect
	driver  handle.Driver
	base    database.Handle // an administrator's, with no pool
	runID   string
	budget  int64 // bytes for templates; as many again for spares

	// variant is in the ids of an existing server's templates. It stands for the
	// URL's parameters, since one such as search_path changes what a schema makes.
	variant string

	// givenPassword says that the administrator's password is the user's. No
	// server shows that a pool with it is waiting to connect, so no name is leased twice.
	givenPassword bool

	engine *engine.Engine // nil for an existing server
	run    *run.Run       // likewise
	apart  bool           // it serves one schema

	shifts registry[*shift] // the current one, under ""

	mu       sync.Mutex
	failures []error // of drops behind, until a cleanup reports them
}

// existing is the source of a server that the user gave by URL.
type existing struct {
	dialect *Dialect
	url     string
}

func (e existing) key() string { return e.dialect.Name + " " + e.url }

func (e existing) find(context.Context, testing.TB) (*server, error) {
	login, driver, err := e.dialect.ParseURL(e.url)
	if err != nil {
		return nil, fmt.Errorf("the existing server's URL: %w", err)
	}
	parameters, _ := driver.Render(handle.Login{})
	return &server{
		dialect: e.dialect, driver: driver, runID: runWithoutEngine, budget: existingBudget, givenPassword: true,
		variant: fmt.Sprintf("/%.6x", sha256.Sum256([]byte(parameters))),
		base:    database.Handle{Host: login.Host, Port: login.Port, User: login.User, Password: login.Password, Name: login.Name},
	}, nil
}

func (s *server) existing() bool { return s.engine == nil }

func loginOf(h *database.Handle) handle.Login {
	return handle.Login{Host: h.Host, Port: h.Port, User: h.User, Password: h.Password, Name: h.Name}
}

// lease makes one attempt. After an error that is not final, the next one has
// new sessions and reads the ledger again.
func (s *server) lease(ctx context.Context, t testing.TB, plan *migration.Plan) (*loan, error) {
	defer s.keepAwake(ctx)()
	sh, err := s.join(ctx)
	if err != nil {
		return nil, err
	}
	var l *loan
	defer func() { // also if the schema's code ends the test
		if l == nil {
			sh.leave()
		}
	}()
	l, err = sh.lease(ctx, t, plan)
	if _, isFinal := errors.AsType[final](err); err != nil && !isFinal {
		s.shifts.forget("", sh)
	}
	return l, err
}

// migrate applies plan to the database name, as the administrator.
func (s *server) migrate(ctx context.Context, plan *migration.Plan, name string) error {
	h, err := s.handle(Lease{Name: name, User: s.base.User, Password: s.base.Password}, nil)
	if err != nil {
		return err
	}
	defer handle.Close(h)
	return plan.Apply(ctx, h, s.dialect.Migration)
}

func (s *server) handle(l Lease, release func(context.Context) error) (*database.Handle, error) {
	h := s.base
	h.Name, h.User, h.Password = l.Name, l.User, l.Password
	h.Ports = maps.Clone(h.Ports)
	return handle.New(s.driver, h, release)
}

// gone reports whether the server has stopped, and taken its databases with it.
func (s *server) gone(ctx context.Context) bool {
	if s.existing() {
		return false
	}
	found, err := s.engine.API().ContainerInspect(ctx, s.base.ContainerID, client.ContainerInspectOptions{})
	return errdefs.IsNotFound(err) || err == nil && !found.Container.State.Running
}
