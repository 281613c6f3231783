package lease

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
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
	// Its version changes when the same schema would be applied or stored differently.
	variant string

	// givenPassword says that the administrator's password is the user's. No
	// server shows that a pool with it is waiting to connect, so no name is leased twice.
	givenPassword bool

	engine *engine.Engine // nil for an existing server
	run    *run.Run       // likewise
	apart  bool           // it serves one schema
	// imageID is the image that was behind the tag when the server was found.
	imageID string
	// joined says that the server has had a shift, and was not found just now.
	joined atomic.Bool
	// retired says that this process has retired it.
	retired atomic.Bool

	shifts registry[*shift] // the current one, under ""
}

// existing is the source of a server that the user gave by URL.
type existing struct {
	dialect *Dialect
	url     string
}

func (e existing) key() string { return e.dialect.Name + " " + e.url }

func (e existing) find(ctx context.Context, _ testing.TB, _ error) (*server, error) {
	login, driver, err := e.dialect.ParseURL(e.url)
	if err != nil {
		return nil, fmt.Errorf("the existing server's URL: %w", err)
	}
	parameters, _ := driver.Render(handle.Login{})
	if driver.TLS != nil {
		driver, _ = e.dialect.acceptedDriver(ctx, driver, login) // the lease reports any failure
	}
	return &server{
		dialect: e.dialect, driver: driver, runID: runWithoutEngine, budget: existingBudget, givenPassword: true,
		variant: fmt.Sprintf("/2/%.6x", sha256.Sum256([]byte(parameters))),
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
	if l, err = sh.lease(ctx, t, plan); err == nil {
		l.began = time.Now()
		return l, nil
	}
	if !is[final](err) && !is[spoiledError](err) {
		s.shifts.forget("", sh)
		err = errors.Join(err, sh.explainExit(ctx))
	}
	if !s.existing() && full.MatchString(err.Error()) {
		err = fmt.Errorf("%w\n%s", err, fullAdvice)
	}
	return nil, err
}

func (s *server) handle(l Lease, release func(context.Context) error) (*database.Handle, error) {
	h := s.base
	h.Name, h.User, h.Password = l.Name, l.User, l.Password
	h.Ports = maps.Clone(h.Ports)
	return handle.New(s.driver, h, release)
}

// retire takes a shared server out of use, though ctx may have ended.
func (s *server) retire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fixture.CleanupTimeout)
	defer cancel()
	s.retired.Store(true)
	return inventory.Retire(ctx, s.engine, s.base.ContainerID)
}

// errOutdated says that this process must look for the shared server again.
var errOutdated = errors.New("the server has been replaced")

// outdated reports whether another image is now behind a shared server's tag.
func (s *server) outdated(ctx context.Context) bool {
	if s.existing() || !s.joined.Swap(true) {
		return false
	}
	image, err := s.engine.API().ImageInspect(ctx, s.base.Image)
	return err == nil && image.ID != s.imageID
}

// gone reports whether the server has stopped, and taken its databases with it.
func (s *server) gone(ctx context.Context) bool {
	return !s.existing() && !s.engine.Running(ctx, s.base.ContainerID)
}
