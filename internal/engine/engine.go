// Package engine chooses and dials a Docker engine, and holds the calls to it
// that fixtures and the reaper share.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/go-connections/tlsconfig"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/singleflight"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
	"github.com/zukhruf-testing/zukhruf/internal/engine/kubernetes"
	"github.com/zukhruf-testing/zukhruf/internal/engine/ssh"
)

const (
	// dialTimeout bounds the first contact with an engine.
	dialTimeout = 30 * time.Second
	// idleTimeout ends a pooled connection's goroutines before a leak check
	// would count them.
	idleTimeout = 150 * time.Millisecond
)

// Engine is an engine that has answered.
type Engine struct {
	endpoint Endpoint
	api      backend.Backend
	ssh      *ssh.Host // nil unless the endpoint is ssh://
	info     system.Info
	emulated atomic.Bool
	podman   atomic.Bool

	placeMu sync.Mutex
	place   *Placement
}

var (
	opened  sync.Map // Endpoint → *Engine
	opening singleflight.Group
)

// Open returns the engine at ep. A process dials each engine once; a failure
// is not remembered.
func Open(ctx context.Context, ep Endpoint) (*Engine, error) {
	if e, ok := opened.Load(ep); ok {
		return e.(*Engine), nil
	}
	// The dial has a time limit of its own, and goes on for the other callers if this one leaves.
	dialed := opening.DoChan(fmt.Sprint(ep), func() (any, error) {
		e, err := dial(context.WithoutCancel(ctx), ep)
		if err != nil {
			return nil, err
		}
		first, _ := opened.LoadOrStore(ep, e)
		return first, nil
	})
	var result singleflight.Result
	select {
	case result = <-dialed:
	case <-ctx.Done():
		result.Err = context.Cause(ctx)
	}
	if result.Err != nil && ep.Scheme() == localScheme {
		return nil, result.Err
	} else if result.Err != nil && ep.Scheme() == kubernetes.Scheme {
		return nil, fmt.Errorf("%w: %w", errNoCluster, result.Err)
	} else if result.Err != nil {
		return nil, Required(fmt.Errorf("the engine at %s does not answer: %w", ep.Host, result.Err))
	}
	return result.Val.(*Engine), nil
}

// ErrRequired starts every error about an unreachable engine.
var ErrRequired = errors.New("Docker is required for container-backed tests") //nolint:staticcheck // Docker is a name

// SkipAdvice ends such an error, if a test gets it.
const SkipAdvice = "A test that should skip where there is no engine can ask docker.Ping first."

// Required wraps cause in [ErrRequired], unless it is a cluster that is missing.
func Required(cause error) error {
	if errors.Is(cause, errNoCluster) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrRequired, cause)
}

func dial(ctx context.Context, ep Endpoint) (_ *Engine, err error) {
	e := &Engine{endpoint: ep}
	if e.Local() {
		return e, e.openLocal(ctx)
	} else if e.Kubernetes() {
		return e, e.openCluster(ctx)
	}
	if ep.Scheme() == "ssh" {
		if e.ssh, err = ssh.New(ep.Host); err != nil {
			return nil, err
		}
		if err := e.ssh.Login(ctx); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				e.ssh.Close()
			}
		}()
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	api, err := e.newClient()
	if err != nil {
		return nil, err
	}
	e.api = dockerBackend{api}
	if _, err := e.api.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); err != nil {
		if e.ssh != nil && ctx.Err() == nil {
			// The client replaces the SSH host's error with one about a local socket, so ask
			// the host again.
			err = cmp.Or(e.ssh.PingEngine(ctx), err)
		}
		return nil, err
	}
	if err := e.describe(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Engine) newClient() (*client.Client, error) {
	ep := e.endpoint
	// Unless MaxIdleConns is set, the client replaces IdleConnTimeout with 30 s.
	transport := &http.Transport{IdleConnTimeout: idleTimeout, MaxIdleConns: 16, MaxIdleConnsPerHost: 16}
	// With HTTP/2 allowed, net/http adds a TLS configuration, which the client takes for a request to use TLS.
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	if ep.usesTLS() {
		var err error
		transport.TLSClientConfig, err = tlsconfig.Client(tlsconfig.Options{
			CAFile: ep.CA, CertFile: ep.Cert, KeyFile: ep.Key,
			InsecureSkipVerify: ep.SkipVerify, ExclusiveRootPools: true,
		})
		if err != nil {
			return nil, err
		}
	}
	address := []client.Opt{client.WithHost(ep.Host)}
	if e.ssh != nil {
		// Calling it a Unix socket keeps the client from using an HTTP proxy that the
		// environment names.
		address = []client.Opt{
			client.WithHost("unix:///docker.sock"),
			client.WithDialContext(func(ctx context.Context, _, _ string) (net.Conn, error) { return e.ssh.DialEngine(ctx) }),
		}
	}
	return client.New(slices.Concat([]client.Opt{
		client.WithHTTPClient(&http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}),
		client.WithAPIVersionFromEnv(),
		// Our calls must not turn up among the spans that a test asserts on.
		client.WithTraceProvider(noop.NewTracerProvider()),
		// Newer clients call this WithHTTPResponseHook, which our oldest one lacks.
		client.WithResponseHook(func(reply *http.Response) {
			if reply.Header.Get("X-Mockingbird") != "" {
				e.emulated.Store(true)
			}
			if reply.Header.Get("Libpod-Api-Version") != "" {
				e.podman.Store(true)
			}
		}),
	}, address)...)
}

// dockerBackend is the [backend.Backend] of an engine that speaks the Docker Engine API.
type dockerBackend struct{ *client.Client }

// API returns the engine's calls.
func (e *Engine) API() backend.Backend { return e.api }

// Exec is [backend.Backend.Exec].
func (e *Engine) Exec(ctx context.Context, id string, c Command) (wait func() (int, error), err error) {
	return e.api.Exec(ctx, id, c)
}

// AwaitExit is [backend.Backend.AwaitExit].
func (e *Engine) AwaitExit(ctx context.Context, id string, condition container.WaitCondition) (result func() (int, error)) {
	return e.api.AwaitExit(ctx, id, condition)
}

// CopyLogs is [backend.Backend.CopyLogs].
func (e *Engine) CopyLogs(ctx context.Context, id string, tty bool, o client.ContainerLogsOptions, stdout, stderr io.Writer) error {
	return e.api.CopyLogs(ctx, id, tty, o, stdout, stderr)
}

// Endpoint returns where the engine is.
func (e *Engine) Endpoint() Endpoint { return e.endpoint }

// Info returns the description that the engine gave when it was opened.
func (e *Engine) Info() *system.Info { return &e.info }

// Emulated reports whether the engine is the Mockingbird emulator.
func (e *Engine) Emulated() bool { return e.emulated.Load() }

// Explain rewords err with [Required] if it means that the connection to the engine was
// lost, and returns any other error unchanged. ctx is that of the failed call. The client
// also reports a failed connection when a context ends with a cause of its own, as at the
// test's deadline, and that is no fault of the engine.
func (e *Engine) Explain(ctx context.Context, err error) error {
	if ctx.Err() == nil && client.IsErrConnectionFailed(err) {
		return Required(fmt.Errorf("the engine at %s stopped answering: %w", e.endpoint.Host, err))
	}
	return err
}
