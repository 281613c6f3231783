// Package kubernetes runs containers as pods in one namespace of a cluster. It is a
// [backend.Backend], so the code above it does not change.
//
// A container is a pod, and a Secret that holds its variables. A pod cannot be created
// without being started, so until its start a container is only a draft in this process.
// A container that removes itself, as a shared server does, is the pod of a Job. Every
// other pod is owned by this process's lease, which the cluster deletes once the process
// stops renewing it.
//
// The package speaks the cluster's REST API itself, and leaves logging in to kubectl proxy.
package kubernetes

import (
	"context"
	"net/http"
	"net/url"
	"sync"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
)

// Engine is one namespace of a cluster.
type Engine struct {
	client.APIClient // refuses the calls that Engine does not override

	target   Target
	api      *api
	agent    *agent
	pullName func(image string) (string, error)

	drafts   sync.Map // container id → *draft
	requests sync.Map // container id → *request, which never changes
	jobs     sync.Map // short id → the metadata of the Job that this process made for that shared server
	endings  sync.Map // container id → why the cluster ended it
	networks sync.Map // name → network.Network
	images   sync.Map // name → *imageFacts
	forwards sync.Map // loopback port → *Forward

	leaseMu sync.Mutex
	lease   *job

	updatingHosts sync.Mutex
	hostsMu       sync.Mutex
	hosts         map[string][]hostEntry // by container id: the other containers that its /etc/hosts names
}

var _ backend.Backend = (*Engine)(nil)

// Open connects to the namespace, and checks that its pods may be listed. pullName
// returns the name under which the nodes should pull an image.
func Open(ctx context.Context, target Target, pullName func(image string) (string, error)) (_ *Engine, err error) {
	refusing, err := backend.Unsupported("a Kubernetes cluster cannot do this")
	if err != nil {
		return nil, err
	}
	e := &Engine{APIClient: refusing, target: target, agent: &agent{target: target}, pullName: pullName, hosts: map[string][]hostEntry{}}
	var socket string
	if !target.serviceAccount() {
		socket, err = e.agent.proxySocket(ctx)
	}
	if err == nil {
		e.api, err = newAPI(target.Namespace, socket)
	}
	if err == nil {
		_, err = e.Ping(ctx, client.PingOptions{})
	}
	if err != nil {
		e.agent.stop()
		return nil, err
	}
	return e, nil
}

// Target returns where the engine is.
func (e *Engine) Target() Target { return e.target }

// Ping lists one pod, which every user of the engine must be allowed to do.
func (e *Engine) Ping(ctx context.Context, _ client.PingOptions) (client.PingResult, error) {
	return client.PingResult{}, e.api.call(ctx, http.MethodGet, pods, url.Values{"limit": {"1"}}, nil, nil)
}

// sizingMemory stands for a node's memory, which cannot be read without rights to the
// whole cluster. By default a database server may use half of it.
const sizingMemory = 4 << 30

// Info describes an engine that can limit memory and CPU time. It makes no call.
func (e *Engine) Info(context.Context, client.InfoOptions) (client.SystemInfoResult, error) {
	return client.SystemInfoResult{Info: system.Info{
		ID: e.target.URL(), Name: e.target.String(), OperatingSystem: "Kubernetes", OSType: "linux",
		MemTotal: sizingMemory, MemoryLimit: true, CPUCfsQuota: true,
	}}, nil
}

// VolumeList lists nothing, since no volume can be made.
func (e *Engine) VolumeList(context.Context, client.VolumeListOptions) (client.VolumeListResult, error) {
	return client.VolumeListResult{}, nil
}

// ImageList lists nothing, since no image can be built.
func (e *Engine) ImageList(context.Context, client.ImageListOptions) (client.ImageListResult, error) {
	return client.ImageListResult{}, nil
}
