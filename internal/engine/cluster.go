package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/kubernetes"
)

// errNoCluster starts every error about a cluster that cannot be used.
var errNoCluster = errors.New("a Kubernetes cluster is required, because " + ChoiceVariable + " is " + kubernetes.Scheme)

func selectCluster() (ep Endpoint, why string, err error) {
	why = ChoiceVariable + " is " + kubernetes.Scheme
	target, err := kubernetes.Select()
	if err != nil {
		return ep, why, fmt.Errorf("%w: %w", errNoCluster, err)
	}
	return Endpoint{Host: target.URL()}, why, nil
}

// Kubernetes reports whether the engine runs containers as pods.
func (e *Engine) Kubernetes() bool { return e.endpoint.Scheme() == kubernetes.Scheme }

// Cluster returns what only a Kubernetes engine can do, or nil for any other engine.
func (e *Engine) Cluster() *kubernetes.Engine {
	cluster, _ := e.api.(*kubernetes.Engine)
	return cluster
}

func (e *Engine) openCluster(ctx context.Context) error {
	target, err := kubernetes.ParseTarget(e.endpoint.Host)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	e.api, err = kubernetes.Open(ctx, target, func(image string) (string, error) {
		sources, err := sourcesOf(image)
		if err != nil {
			return "", err
		}
		return sources[0], nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", target, err)
	}
	info, err := e.api.Info(ctx, client.InfoOptions{})
	e.info = info.Info
	return err
}

// RefuseOnKubernetes returns an error that names what, if the engine is a cluster.
func (e *Engine) RefuseOnKubernetes(what string) error {
	if e.Kubernetes() {
		return kubernetes.Unsupported(what)
	}
	return nil
}

// InsideHost returns the host at which other containers on its networks reach a container that
// this process has connected to. Docker resolves its short id, and a pod has an address.
func (e *Engine) InsideHost(id string) string {
	if e.Kubernetes() {
		return e.Cluster().PodIP(id)
	}
	return id[:12]
}

// routeToPod connects directly from inside the cluster, and forwards a port from outside.
func (e *Engine) routeToPod(ctx context.Context, id string, port network.Port) (*Route, error) {
	if e.Cluster().Target().Inside {
		route := &Route{Host: e.Cluster().PodIP(id), Port: int(port.Num()), pod: &podTarget{engine: e, id: id}}
		podTargets.Store(route.Addr(), route.pod)
		return route, nil
	} else if port.Proto() != network.TCP {
		return nil, kubernetes.Unsupported(fmt.Sprintf("reaching port %s from outside the cluster", port))
	}
	forward, err := e.Cluster().Forward(ctx, id, port.Num())
	if err != nil {
		return nil, fmt.Errorf("forwarding port %s: %w", port, err)
	}
	return &Route{Host: forward.Addr.Addr().String(), Port: int(forward.Addr.Port()), forward: forward}, nil
}

// podTargets holds a *podTarget for the address of each open route that leads straight to a pod.
var podTargets sync.Map

type podTarget struct {
	engine  *Engine
	id      string
	stopped atomic.Bool
}

// connect dials the pod. Nothing answers at the address of a pod that has gone, so a connect
// would take minutes to fail. While one is slow, the cluster is asked whether the pod still runs.
func (t *podTarget) connect(ctx context.Context, dial DialFunc, addr string) (net.Conn, error) {
	const interval = time.Second
	if !t.stopped.Load() {
		dialing, cancel := context.WithCancel(ctx)
		defer cancel()
		check := time.AfterFunc(interval, func() {
			for dialing.Err() == nil && t.engine.Running(dialing, t.id) {
				select {
				case <-dialing.Done():
				case <-time.After(interval):
				}
			}
			if dialing.Err() == nil {
				t.stopped.Store(true)
				cancel()
			}
		})
		defer check.Stop()
		if conn, err := dial(dialing, "tcp", addr); err == nil || !t.stopped.Load() {
			return conn, err
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: fmt.Errorf("%s: %w", addr, errStopped)}
}

// exposeToPods listens on the address of this process's own pod.
func (e *Engine) exposeToPods(server netip.AddrPort) (Exposure, error) {
	if !e.Cluster().Target().Inside {
		return Exposure{}, kubernetes.Unsupported("Expose from outside the cluster")
	}
	own, err := ownPrefixes()
	i := slices.IndexFunc(own, func(p netip.Prefix) bool { return p.Addr().IsGlobalUnicast() })
	if i < 0 {
		return Exposure{}, errors.Join(errors.New("this process's pod has no address"), err)
	}
	return relay(own[i].Addr(), "", server, anyPeer)
}
