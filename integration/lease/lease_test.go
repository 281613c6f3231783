//go:build engine

package lease_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/relaytest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// signalShells sends a signal to the shells that keep the server's ledger.
func signalShells(t *testing.T, s *docker.Service, signal string) {
	t.Helper()
	sh(t, s, `for file in /zukhruf-ledger/owner.*; do kill -`+signal+` "${file##*.}"; done`)
}

func TestEachTestHasAPartOfItsOwnUntilItEnds(t *testing.T) {
	t.Parallel()
	o, _ := privateFolders(t)
	e := docker.Default(t)
	first := e.Lease(t, o)
	var dropped atomic.Int32
	drops := map[string]func(context.Context, *docker.Lease) error{
		"by the script": nil,
		"by Drop":       func(ctx context.Context, l *docker.Lease) error { dropped.Add(1); return dropByHTTP(ctx, l) },
		"Drop fails":    func(context.Context, *docker.Lease) error { return errors.New("no") },
	}
	var names sync.Map
	t.Run("parallel", func(t *testing.T) {
		for how, drop := range drops {
			for range 3 {
				t.Run(how, func(t *testing.T) {
					t.Parallel()
					o := o
					o.Drop = drop
					l := e.Lease(t, o)
					if _, taken := names.LoadOrStore(l.Name, true); taken || !regexp.MustCompile(`^[a-z][a-z0-9]{2,31}$`).MatchString(l.Name) {
						t.Errorf("the name %q is taken, or would not suit a bucket", l.Name)
					}
					if page, err := request(t.Context(), http.MethodGet, pageOf(l)); page != l.Name || l.Server.ID != first.Server.ID {
						t.Errorf("got the page %q (%v) on server %.12s, want %q on %.12s", page, err, l.Server.ID, l.Name, first.Server.ID)
					}
				})
			}
		}
	})
	expect.NoError(t, hasParts(t, first.Server, first.Name))
	if dropped.Load() != 3 {
		t.Errorf("Drop was called %d times for 3 leases", dropped.Load())
	}
	inside := e.Run(t, docker.Options{
		Image: "busybox:latest", Networks: []docker.Link{{Network: first.Network}},
		Command: []string{"sh", "-c", `printf 'GET /parts/%s/ HTTP/1.0\r\n\r\n' "$1" | nc "$0" 8080`, first.Host, first.Name},
	})
	expect.Contains(t, inside, "200 OK", first.Name)

	expect.NoError(t, first.Cleanup(t.Context()))
	expect.NoError(t, first.Cleanup(t.Context()))
	expect.NoError(t, hasParts(t, first.Server))
}

func TestAFailingCreateIsReportedOnceAndLeavesNothing(t *testing.T) {
	t.Parallel()
	o, _ := privateFolders(t)
	first, create, calls := docker.Default(t).Lease(t, o), o.Create, 0
	for want, fail := range map[string]func(testing.TB, *docker.Lease) error{
		"creating a folder lease: half made": func(testing.TB, *docker.Lease) error { return errors.New("half made") },
		"before Create had succeeded":        func(t testing.TB, l *docker.Lease) error { return l.Cleanup(t.Context()) },
		"the author gave up":                 func(t testing.TB, _ *docker.Lease) error { t.Fatal("the author gave up"); return errors.ErrUnsupported },
	} {
		spytest.Fails(t, func(t testing.TB) {
			o.Create = func(ctx context.Context, l *docker.Lease) (string, error) {
				calls++
				_, err := create(ctx, l)
				return "", errors.Join(err, fail(t, l))
			}
			docker.Default(t).Lease(t, o)
		}, want)
	}
	expect.NoError(t, hasParts(t, first.Server, first.Name))
	if calls != 3 {
		t.Errorf("Create was called %d times for 3 leases", calls)
	}
}

func TestAPartThatCannotBeDroppedFailsItsTestAndGoesWithItsServer(t *testing.T) {
	t.Parallel()
	o, _ := privateFolders(t)
	e := docker.Default(t)
	var stuck *docker.Lease
	log := spytest.Fails(t, func(t testing.TB) {
		stuck = e.Lease(t, o)
		sh(t, stuck.Server, "touch /site/parts/"+stuck.Name+"/stuck")
	}, "cleaning up folder lease zukhruf", "DropScript: exit code 3: it is stuck")
	if strings.Contains(log, "database") {
		t.Errorf("a folder is called a database:\n%s", log)
	}
	if next := e.Lease(t, o); next.Server.ID == stuck.Server.ID {
		t.Error("the next test got the same server")
	}
	// The server's own idle watcher stops it.
	expect.Eventually(t, func() error {
		if engine.Of(e).Running(t.Context(), stuck.Server.ID) {
			return errors.New("the retired server still runs")
		}
		return nil
	})
}

func TestAServerIsIdleOnlyWhenNoProcessHasAPart(t *testing.T) {
	t.Parallel()
	o, _ := privateFolders(t)
	l := docker.Default(t).Lease(t, o)
	parts := listing(t, l.Server.ID)
	if inventory.Idle(parts) || parts[0].Name != l.Name || parts[0].State != inventory.Leased || !parts[0].InUse {
		t.Errorf("a server with a lease lists %+v", parts)
	}
	expect.Contains(t, zukhruf("ps"), l.Server.ID[:12], "options: folder leases")
	expect.Contains(t, zukhruf("prune", "-dry-run", "-server", l.Server.ID), "tests are using it")

	// A shell that is killed cannot sign off, and the lease must still end.
	signalShells(t, l.Server, "KILL")
	expect.NoError(t, l.Cleanup(t.Context()))
	expect.Eventually(t, func() error {
		if parts = listing(t, l.Server.ID); !inventory.Idle(parts) || len(parts) != 1 {
			return fmt.Errorf("a server with no lease lists %+v", parts)
		}
		return nil
	})
	// The idle hour and the limit on idle servers go by the time of the last use.
	expect.NoError(t, docker.Default(t).Lease(t, o).Cleanup(t.Context()))
	if after := listing(t, l.Server.ID); !after[0].Changed.After(parts[0].Changed) {
		t.Errorf("the listing was %+v before a lease, and %+v after it", parts, after)
	}
}

func TestAStoppedOrRestartedServerServesTheNextTest(t *testing.T) {
	t.Parallel()
	o, _ := privateFolders(t)
	e := docker.Default(t)
	var stopped string
	spytest.Fails(t, func(t testing.TB) {
		l := e.Lease(t, o)
		stopped = l.Server.ID
		sh(t, l.Server, "(sleep 0.1; kill -KILL $(pidof httpd)) >/dev/null 2>&1 &")
		expect.Eventually(t, func() error {
			if engine.Of(e).Running(t.Context(), stopped) {
				return errors.New("the server still runs")
			}
			return nil
		})
		t.Fail()
	}, "the shared folder server", "137")

	l := e.Lease(t, o)
	if l.Server.ID == stopped {
		t.Fatal("the next test got the stopped server")
	}
	expect.NoError(t, l.Cleanup(t.Context()))
	_, err := engine.Of(e).API().ContainerRestart(t.Context(), l.Server.ID, client.ContainerRestartOptions{})
	expect.NoError(t, err)
	l = e.Lease(t, o) // at another port
	expect.NoError(t, hasParts(t, l.Server, l.Name))
}

func TestACancelledCleanupHarmsNoOtherLease(t *testing.T) {
	t.Parallel()
	o, _ := privateFolders(t)
	o.Drop = func(_ context.Context, l *docker.Lease) error { return dropByHTTP(context.Background(), l) }
	e := docker.Default(t)
	other := e.Lease(t, o)
	shells := sh(t, other.Server, "ls /zukhruf-ledger/owner.*")
	t.Run("gives up during a command", func(t *testing.T) {
		l := e.Lease(t, o)
		signalShells(t, l.Server, "STOP")
		defer signalShells(t, l.Server, "CONT")
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if err := l.Cleanup(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Cleanup returned %v", err)
		}
	})
	expect.NoError(t, hasParts(t, other.Server, other.Name))
	if now := sh(t, other.Server, "ls /zukhruf-ledger/owner.*"); now != shells {
		t.Errorf("the ledger's shell was %s, and is now %s", shells, now)
	}
}

func TestAWarmLeaseMakesNoCallToTheEngine(t *testing.T) {
	t.Parallel()
	o, _ := privateFolders(t)
	o.Drop = dropByHTTP
	var calls atomic.Int32
	e := docker.At(t, relaytest.Start(t, engine.Of(docker.Default(t)).API().Dialer(), func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		// These two watch for the server's exit. They start in the background with the first lease.
		if !strings.HasSuffix(r.URL.Path, "/wait") && !strings.HasSuffix(r.URL.Path, "/logs") {
			calls.Add(1)
		}
		engine.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { relaytest.ForgetNotes(t, engine.Of(e).Endpoint().Host) })
	e.Lease(t, o)
	calls.Store(0)
	for range 20 {
		t.Run("warm", func(t *testing.T) { e.Lease(t, o) })
	}
	if calls.Load() > 0 {
		t.Errorf("20 warm leases made %d calls", calls.Load())
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*docker.LeaseOptions){
		"Kind":         func(o *docker.LeaseOptions) { o.Kind = "" },
		"Create":       func(o *docker.LeaseOptions) { o.Create = nil },
		"DropScript":   func(o *docker.LeaseOptions) { o.DropScript = "" },
		"Options.Port": func(o *docker.LeaseOptions) { o.Server.Port = 0 },
		"Image":        func(o *docker.LeaseOptions) { o.Server.Image = "" },
		"no such flag": func(o *docker.LeaseOptions) { o.Server.Command = []string{"sh", "-c", "echo no such flag; exit 2"} },
	} {
		o := folders("")
		spoil(&o)
		spytest.Fails(t, func(t testing.TB) { docker.Default(t).Lease(t, o) }, want)
	}
	spytest.Fails(t, func(t testing.TB) {
		docker.At(t, emulator.Start(t, emulator.Options{}).Host).Lease(t, folders(""))
	}, "a lease needs a real engine")
}
