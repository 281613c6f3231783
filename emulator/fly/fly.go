// Package fly emulates the Fly Machines API: apps, machines with their whole
// lifecycle, leases, waits, metadata, volumes, secrets, addresses and
// certificates. It runs no machine and asks for no token. What it does not
// model, such as exec, gets a 501.
//
// A request puts a machine in a transient state, such as "starting", at once.
// The machine reaches its final state after a delay on the emulator's clock.
// The clock, faults, namespaces and history are those of [service.Runtime].
package fly

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// Values for [Options.Delay].
const (
	DefaultDelay = 75 * time.Millisecond

	// NoDelay makes a machine reach its final state before the next request, even
	// on a frozen clock.
	NoDelay time.Duration = -1
)

// UnpullableImage is an image that makes a machine's start end in the state
// "failed". It may have a tag or digest.
const UnpullableImage = "mudflaps/unpullable"

// Options configure an emulator. The zero value works.
type Options struct {
	// Seed decides ids and nonces. If set, it overrides Service.Seed.
	Seed uint64

	// Delay is how long a machine stays in each transient state. A create
	// passes through two. The default is [DefaultDelay].
	Delay time.Duration

	// Service has the admin key and prefix, the controls at boot and the limits.
	Service service.Options
}

// Emulator is an [net/http.Handler] that serves the Machines API.
type Emulator struct{ *service.Runtime }

// New returns an emulator with no listener. Close it when done.
func New(o Options) (*Emulator, error) {
	o.Service.Seed = cmp.Or(o.Seed, o.Service.Seed)
	rt, err := service.New(definition(max(cmp.Or(o.Delay, DefaultDelay), 0)), o.Service)
	if err != nil {
		return nil, err
	}
	return &Emulator{rt}, nil
}

// Waits returns the number of wait requests that are blocked, in all
// namespaces. To make a wait time out on a frozen clock, poll this until the
// wait has begun, and then advance the clock.
func (e *Emulator) Waits() (pending int) {
	for _, in := range e.Instances() {
		pending += int(blockedWaits.Of(in).Load())
	}
	return pending
}

// Server is an emulator on a loopback port.
type Server struct {
	*Emulator

	// URL is the API's base, without /v1: a value for FLY_FLAPS_BASE_URL or
	// FLY_API_HOSTNAME.
	URL string
}

// Start serves an emulator until the test ends.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	emulator, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	server := &Server{Emulator: emulator}
	acquire.Cleanup(t, "the Fly emulator", server.Cleanup)
	address, err := emulator.Listen("tcp", "")
	if err != nil {
		t.Fatal(err)
	}
	server.URL = "http://" + address.String()
	return server
}

// Cleanup closes the server early. It may be repeated.
func (s *Server) Cleanup(context.Context) error { return s.Close() }
