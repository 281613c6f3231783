package docker

import (
	"context"
	"errors"
	"io"
	"testing"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// LeaseOptions says how a shared server gives each test a part of its own, such
// as a database, a bucket or a virtual host. Kind, Server, Create and DropScript
// are required.
type LeaseOptions struct {
	// Kind names the service in messages and in zukhruf ps, such as "redis".
	Kind string
	// Server describes the shared server, as for [Engine.Reuse]. Its image needs sh,
	// which becomes the container's first process. Started and Ready run when a test
	// process first uses the server, and not for every lease.
	Server Options
	// Wrapper is a command that runs in place of the server's entrypoint and command,
	// and gets both as further arguments.
	Wrapper []string

	// Connect opens the administrator's client, which Create and Drop find in l.Admin.
	// Parallel tests share it. It is closed once the process has had no lease for 150 ms.
	Connect func(ctx context.Context, s *Service) (io.Closer, error)
	// Create makes the part l.Name on l.Server. It returns the URL at which a person
	// can reach the part, which is shown if the part is kept. If it fails, DropScript
	// removes what it has made.
	Create func(ctx context.Context, l *Lease) (url string, err error)
	// DropScript is a sh script that removes the part whose name is $1. It runs in the
	// server's container, with that container's variables, and is how the part is removed
	// after its process has been killed. It must succeed if the part is missing or half made.
	DropScript string
	// Drop, if set, removes the part in the test's cleanup, to save running the script.
	// If it fails, the script runs after all.
	Drop func(ctx context.Context, l *Lease) error
	// ConnectScript is the sh script that zukhruf connect runs in the server's container,
	// to open the kept part $1 in a client. The user's own arguments follow $1. The
	// default opens a shell that has the part's name in ZUKHRUF_NAME.
	ConnectScript string
}

// Lease is one test's part of a shared server.
type Lease struct {
	// Name is unique, and is never used again. It has at most 32 lower-case letters
	// and digits and starts with a letter, so it needs no quoting anywhere.
	Name string
	// Server is shared with other tests, so do not stop, restart or reconfigure it.
	Server *Service
	// A container that joins Network reaches the server at Host, on the ports that
	// the server has inside its container. A local server is on no network.
	Network, Host string
	// Admin is what [LeaseOptions.Connect] returned, or nil.
	Admin io.Closer

	part *server.Part
	test testing.TB
}

// Lease gives the test a part of a shared server, which it starts if there is none.
// It is how a package adds a service of its own; see "Adding a service" in the manual.
//
// The test's cleanup removes the part, or keeps it after a failure if the user asks
// for that. A killed test's part is reaped. The server stops after an idle hour.
func (e *Engine) Lease(t testing.TB, o LeaseOptions) *Lease {
	t.Helper()
	l := new(Lease)
	inner := server.PartOptions{Kind: o.Kind, Server: o.Server.inner(new(Service)), Wrapper: o.Wrapper, DropScript: o.DropScript, ConnectScript: o.ConnectScript}
	if o.Connect != nil {
		inner.Connect = func(ctx context.Context, s *core.Service) (io.Closer, error) {
			return o.Connect(ctx, new(Service).syncWith(s))
		}
	}
	if o.Create != nil {
		inner.Create = func(ctx context.Context, part *server.Part) (string, error) {
			*l = Lease{Name: part.Name, Server: new(Service).syncWith(part.Server), Network: part.Network, Host: e.inner().InsideHost(part.Server.ID), Admin: part.Admin, part: part, test: t}
			return o.Create(ctx, l)
		}
	}
	if o.Drop != nil {
		inner.Drop = func(ctx context.Context, _ *server.Part) error { return o.Drop(ctx, l) }
	}
	acquireWith(t, e, server.LeasePart, inner)
	return l
}

// Shell runs a sh script in the server's container, with args as $1 and so on. It
// returns what the script printed on both streams, without one final newline.
//
// It is many times faster than Exec, because it uses a shell that is already open.
// But all of this process's leases on the server wait for that shell, so the script
// must be brief. It must also be safe to repeat: if the shell is lost, it runs again.
// Call it only while the lease lasts, which includes Create and Drop.
func (l *Lease) Shell(ctx context.Context, script string, args ...string) (string, error) {
	return l.part.Shell(ctx, script, args...)
}

// Cleanup removes the part early. It may be repeated, but not called from Create
// or Drop.
//
// It may also be called from a cleanup function of the test, as by a handle that
// closes its connections first. If the test has failed, it then leaves the part to the
// lease's own cleanup, which runs later and may have to keep it.
func (l *Lease) Cleanup(ctx context.Context) error {
	hold := l.part.Hold
	if hold == nil {
		return errors.New("docker: Lease.Cleanup was called before Create had succeeded")
	}
	if testEnded := l.test.Context().Err() != nil; testEnded && acquire.Failed(l.test) && !hold.Lease.Ended() {
		return nil
	}
	return hold.Cleanup(ctx)
}
