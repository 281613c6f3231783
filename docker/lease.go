package docker

import (
	"context"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/server"
)

// LeaseOptions says how a shared server gives each test a part of its own, such
// as a database, a bucket or a virtual host. Only Drop is optional.
type LeaseOptions struct {
	// Kind names the service in messages and in zukhruf ps, such as "redis".
	Kind string
	// Server describes the shared server, as for [Engine.Reuse]. Its image needs sh.
	// Its readiness check runs when a process first uses the server.
	Server Options

	// Create makes the part l.Name on l.Server. It returns the URL at which a person
	// can reach the part, which is shown if the part is kept.
	Create func(ctx context.Context, l *Lease) (url string, err error)
	// DropScript is a sh script that removes the part whose name is $1. It runs in the
	// server's container, with that container's variables, and is how the part is removed
	// after its process has been killed. It must succeed if the part is missing or half made.
	DropScript string
	// Drop, if set, removes the part in the test's cleanup, to save running the script.
	// If it fails, the script runs after all.
	Drop func(ctx context.Context, l *Lease) error
}

// Lease is one test's part of a shared server.
type Lease struct {
	// Name is unique, and is never used again. It has at most 32 of a-z, 0-9 and _,
	// and starts with a letter.
	Name   string
	Server *Service
	// A container that joins Network reaches the server at Host, on the ports that
	// the server has inside its container.
	Network, Host string

	part *server.Part
}

// Lease gives the test a part of a shared server, which it starts if there is none.
// It is how a package adds a service of its own; see "Adding a service" in the manual.
//
// The test's cleanup removes the part, or keeps it after a failure if the user asks
// for that. A killed test's part is reaped. The server stops after an idle hour.
func (e *Engine) Lease(t testing.TB, o LeaseOptions) *Lease {
	t.Helper()
	l := new(Lease)
	inner := server.PartOptions{Kind: o.Kind, Server: o.Server.inner(new(Service)), DropScript: o.DropScript}
	if o.Create != nil {
		inner.Create = func(ctx context.Context, part *server.Part) (string, error) {
			// Every engine resolves a container's short id on its networks.
			*l = Lease{Name: part.Name, Server: new(Service).syncWith(part.Server), Network: part.Network, Host: part.Server.ID[:12], part: part}
			return o.Create(ctx, l)
		}
	}
	if o.Drop != nil {
		inner.Drop = func(ctx context.Context, _ *server.Part) error { return o.Drop(ctx, l) }
	}
	acquireWith(t, e, server.LeasePart, inner)
	return l
}

// Cleanup removes the part early. It may be repeated, but not called from Create.
func (l *Lease) Cleanup(ctx context.Context) error { return l.part.Cleanup(ctx) }
