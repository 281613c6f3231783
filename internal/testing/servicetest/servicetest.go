// Package servicetest is the suite that every service package runs on a real
// engine. It checks what package service promises, through the package's own New
// and Start and a third-party client.
package servicetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/existing"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/enginetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/localtest"
	"github.com/zukhruf-testing/zukhruf/service"
)

// Subject is a service package under test.
type Subject struct {
	Kind string // as in service.Options
	// New and Start call the package's own, with default options.
	New, Start func(testing.TB) *service.Handle
	// Dial opens a client on a handle's URL. It need not connect yet.
	Dial func(ctx context.Context, url string) (Client, error)

	// ConnectArgs, if set, are arguments for zukhruf connect that make it print the value of Key.
	ConnectArgs []string
	// AdminURL is for a package that has a URL variable. It starts a server for the
	// test, and returns the value for that variable.
	AdminURL func(testing.TB) string
	// Pinned, if set, calls New with an Image whose tag is this major version, for an existing server.
	Pinned func(t testing.TB, major string)
	// Major is the major version of the server that AdminURL starts.
	Major string
	// Local says that the package runs locally too. Its program must be installed.
	Local bool
	// SlowToStart says that a server takes many seconds to start. Two tests that each start
	// one, and that faster services run too, then run only under the soak tag.
	SlowToStart bool
	// MemorySlack is how many bytes the shared server may grow by over all of the tests in
	// a row, as its allocator and caches warm up. The default is 32 MiB.
	MemorySlack int64
}

// soak says whether the suite runs at full size. The build tag of that name sets it.
var soak bool

// Key is the key that the suite writes in every test.
const Key = "greeting"

// Client stores short words. Its methods must give up when their context ends.
type Client interface {
	// Put returns once the server has accepted the value.
	Put(ctx context.Context, key, value string) error
	// Get returns the key's value, or "" if it has none. It is called once after each Put.
	Get(ctx context.Context, key string) (string, error)
	Close() error
}

// Run runs the suite. It sets variables, so t must not be parallel. t must do nothing
// before it that a child process, which runs the same test again, should not repeat.
func Run(t *testing.T, s Subject) {
	if !childtest.InChild() { // which has its parent's variables
		t.Setenv(existing.Variable(s.Kind), "")
	}
	s.runIsolation(t)
	t.Run("AKilledRunIsReaped", s.killedRunIsReaped)
	t.Run("AFailedTestsPartIsKept", func(t *testing.T) { s.keptUntilPrune(t, s.New) })
	t.Run("InsideAndVia", func(t *testing.T) { s.insideAndVia(t, s.New(t)) })
	// Another run's hundred would fill the shared server whose memory is being measured.
	t.Run("AHundredAtOnce", func(t *testing.T) {
		enginetest.Lock(t, s.Kind)
		s.hundredAtOnce(t)
	})
	t.Run("MemoryStaysFlat", func(t *testing.T) {
		enginetest.Lock(t, s.Kind)
		s.memoryStaysFlat(t)
	})
	t.Run("Start", s.start)
	if s.Local {
		t.Run("Locally", s.locally)
	}
	if s.AdminURL != nil {
		t.Run("ExistingServer", s.existingServer)
	}
}

// locally runs the tests that need no container on the local engine.
func (s Subject) locally(t *testing.T) {
	localtest.UseEngine(t)
	t.Run("TheServerIsNoContainer", func(t *testing.T) {
		if h := s.New(t); h.Host != "127.0.0.1" || h.Inside != (service.Address{}) {
			t.Fatalf("want a server on this machine, got %+v", h)
		}
	})
	s.runIsolation(t)
	t.Run("CleanupRemovesTheLedgerEntry", func(t *testing.T) { // whose path has a space here
		held, h := s.New(t), s.New(t) // held keeps the session open, so the reaper plays no part
		expect.NoError(t, h.Cleanup(t.Context()))
		expect.Eventually(t, func() error { return unlisted(t, held, h.Name) })
	})
	t.Run("AKilledRunIsReaped", s.killedRunIsReaped)
	t.Run("AFailedTestsPartIsKept", func(t *testing.T) { s.keptUntilPrune(t, s.New) })
	t.Run("AHundredAtOnce", s.hundredAtOnce)
	if soak || !s.SlowToStart {
		t.Run("Start", func(t *testing.T) { s.cleansUpEarly(t, s.Start(t)) })
	}
}

// serverEngine returns the engine that the packages' servers are on.
func serverEngine(t testing.TB) *engine.Engine {
	t.Helper()
	return engine.Of(docker.For(t, docker.Options{Local: new(docker.Local)}))
}

// dial opens a client that the test's cleanup closes.
func (s Subject) dial(t testing.TB, url string) Client {
	t.Helper()
	c, err := s.Dial(t.Context(), url)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() }) // its server may have gone first
	return c
}

func put(t testing.TB, c Client, value string) {
	t.Helper()
	expect.NoError(t, c.Put(t.Context(), Key, value))
}

func wantValue(t testing.TB, c Client, want string) {
	t.Helper()
	got, err := c.Get(t.Context(), Key)
	if err != nil || got != want {
		t.Fatalf("the key has %q (%v), want %q", got, err, want)
	}
}

// wholeTest is what a small test does: it finds the key missing, writes it and reads it.
func (s Subject) wholeTest(t testing.TB, url, value string) {
	t.Helper()
	c := s.dial(t, url)
	wantValue(t, c, "")
	put(t, c, value)
	wantValue(t, c, value)
}

// refusalWait is how long a client that keeps reconnecting is given to reach a server.
const refusalWait = 300 * time.Millisecond

// refuses returns an error if a new client can write through url.
func (s Subject) refuses(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), refusalWait)
	defer cancel()
	c, err := s.Dial(ctx, url)
	if err != nil {
		return nil //nolint:nilerr // that is the refusal
	}
	defer c.Close()
	if c.Put(ctx, Key, "late") == nil {
		return errors.New("a client can still write through " + url)
	}
	return nil
}

// parts lists the ledger of h's shared server.
func parts(t testing.TB, h *service.Handle) []inventory.Database {
	t.Helper()
	servers, err := sharedserver.Servers(context.Background(), serverEngine(t))
	expect.NoError(t, err)
	i := slices.IndexFunc(servers, func(s sharedserver.Server) bool { return s.ID == h.ContainerID })
	if i < 0 {
		t.Fatalf("%.12s is not among the shared servers, so it would never stop", h.ContainerID)
	}
	parts, err := servers[i].Databases(context.Background())
	expect.NoError(t, err)
	return parts
}

// unlisted returns an error if the ledger of h's shared server has any of the names.
func unlisted(t testing.TB, h *service.Handle, names ...string) error {
	t.Helper()
	for _, part := range parts(t, h) {
		if slices.Contains(names, part.Name) {
			return fmt.Errorf("the ledger still lists %s as %s", part.Name, part.State)
		}
	}
	return nil
}
