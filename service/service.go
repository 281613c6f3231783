// Package service is what the packages redis, mongodb, nats, rabbitmq and s3 are
// built on, and is how to add another like them. Such a package says how to keep
// tests apart on its server. This one starts and shares the server, removes or keeps
// each test's part of it, and builds the [Handle].
//
// See "Adding a service" in the manual.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/url"
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/existing"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// Options describes a service. It needs a Kind, a Server, and either Connect with
// DropScript, or PerTest.
type Options struct {
	// Kind names the service in messages, in zukhruf ps and in its URL variable.
	Kind string
	// Engine defaults to [docker.For], so the server runs locally if Server.Local allows
	// that and the environment asks for it.
	Engine *docker.Engine
	// Server describes the container. Its Port is the one in the test's URL. For [New]
	// its image needs sh, and tests whose options are equal share it.
	Server docker.Options

	// Connect logs in as the server's administrator. Parallel tests share the result,
	// so it must not depend on options that are not in Server. It is closed once the
	// process has had no part of that server for 150 ms.
	Connect func(context.Context, Server) (Admin, error)
	// DropScript is a sh script that removes the part $1. It runs in the shared server's
	// container if the test's process has been killed, or if [Admin.Drop] has failed.
	// It must succeed if the part is missing or half made.
	DropScript string

	// PerTest gives each test a server process of its own, in place of a part made by Connect.
	PerTest *PerTest

	// ConnectScript is the sh script that zukhruf connect runs in the container, to open
	// the kept part $1 in a client. The user's own arguments follow $1. The default is a shell.
	ConnectScript string

	// Existing says that Connect also works on a server that the user gives by URL.
	Existing bool
	// URL is the administrator's URL of such a server, for [New]. The default is the
	// variable ZUKHRUF_TESTING_<KIND>_URL, unless Engine is set.
	URL string
	// MajorVersion, if set, is the one that an existing server must have. See [MajorVersion].
	// The Admin must then be [Versioned].
	MajorVersion string
}

// Server says where a server runs. Either URL or Container is set.
type Server struct {
	URL       *url.URL        // the administrator's, on an existing server
	Container *docker.Service // also a local server; its Env has the Secrets that it was started with
	// Dedicated says that the server is one test's own, so Create may grant everything.
	Dedicated bool
}

// Admin makes and removes the parts of a server. Parallel tests call it at once.
type Admin interface {
	// Create makes the part name, and a login with that password that reaches nothing
	// else. It returns the URL for the test. The name has at most 32 lower-case letters
	// and digits, the password has 26 capitals and digits, and neither is used again.
	Create(ctx context.Context, name, password string) (*url.URL, error)
	// Drop removes the part and its login, and shuts out the login's open connections.
	// It must succeed if the part is missing or half made.
	Drop(ctx context.Context, name string) error
	// List returns the names of all parts on an existing server, including half-made
	// ones. It may return other names too: only those that Zukhruf gave are ever dropped.
	List(ctx context.Context) ([]string, error)
	// Close ends the client's connections and goroutines.
	Close() error
}

// New gives the test a part of a shared or existing server, which no other test can
// reach. The test's cleanup removes the part, or keeps it after a failure if the user
// asks for that. A killed test's part is reaped.
func New(t testing.TB, o Options) *Handle {
	t.Helper()
	o.check(t)
	if adminURL := o.existingURL(); adminURL != "" {
		return acquire.Do(t, o.Kind, func(ctx context.Context, owner fixture.Owner) (*Handle, error) {
			return o.leaseExisting(ctx, owner, adminURL)
		})
	}
	if o.PerTest != nil {
		return o.leaseProcess(t)
	}
	return o.leasePart(t)
}

func (o Options) check(t testing.TB) {
	t.Helper()
	switch {
	case o.Kind == "" || (o.Connect == nil) == (o.PerTest == nil):
		t.Fatal("service.Options needs a Kind, and either Connect or PerTest")
	case o.PerTest != nil && (o.PerTest.Config == nil || o.PerTest.URL == nil || o.PerTest.Ready == nil || o.Server.Port == 0):
		t.Fatalf("%s: PerTest needs Config, URL, Ready and a Server.Port", o.Kind)
	case o.URL != "" && (!o.Existing || o.PerTest != nil):
		t.Fatalf("%s: Options.URL is set, but an existing server cannot keep this service's tests apart", o.Kind)
	case o.URL != "" && o.Engine != nil:
		t.Fatalf("%s: set Options.URL or Options.Engine, but not both", o.Kind)
	}
}

func (o Options) engine(t testing.TB) *docker.Engine {
	t.Helper()
	if o.Engine != nil {
		return o.Engine
	}
	return docker.For(t, o.Server)
}

// existingURL returns the URL of the existing server to use, or "".
func (o Options) existingURL() string {
	if !o.Existing || o.PerTest != nil || o.Engine != nil {
		return ""
	}
	return cmp.Or(o.URL, os.Getenv(existing.Variable(o.Kind)))
}

func (o Options) leasePart(t testing.TB) *Handle {
	t.Helper()
	var h *Handle
	l := o.engine(t).Lease(t, docker.LeaseOptions{
		Kind: o.Kind, Server: o.Server, DropScript: o.DropScript, ConnectScript: o.ConnectScript,
		Connect: func(ctx context.Context, s *docker.Service) (io.Closer, error) {
			return o.Connect(ctx, Server{Container: s})
		},
		Create: func(ctx context.Context, l *docker.Lease) (_ string, err error) {
			h, err = createPart(ctx, l.Admin.(Admin), l.Name)
			return h.URL, err
		},
		Drop: func(ctx context.Context, l *docker.Lease) error { return l.Admin.(Admin).Drop(ctx, l.Name) },
	})
	h.cleanup = l.Cleanup
	return h.inContainer(o.Server.Image, l.Server.ID, l.Network, l.Host, o.Server.Port)
}

// createPart returns an empty handle with any error.
func createPart(ctx context.Context, admin Admin, name string) (*Handle, error) {
	u, err := admin.Create(ctx, name, rand.Text())
	switch {
	case err != nil:
		return new(Handle), err
	case u == nil:
		return new(Handle), fmt.Errorf("%T.Create returned no URL", admin)
	}
	return newHandle(*u, name), nil
}
