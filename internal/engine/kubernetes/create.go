package kubernetes

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

const (
	// requestKey is the key of a container's Secret that holds its [request], as JSON.
	requestKey = "request"
	// startDeadline is how long the Job of a shared server lasts if no process sees it start.
	startDeadline = 15 * time.Minute
	// exitedLife is how long a shared server stays after its exit, so that the reason can be read.
	exitedLife = 10 * time.Second
	// secretPatience is how long after its pod a shared server's Secrets may still be on their way.
	secretPatience = time.Minute
)

// request is what a container was created with, and what this process remembers of it.
type request struct {
	Config     *container.Config
	HostConfig *container.HostConfig

	podName    string
	podIP      atomic.Value // a string
	mayForward atomic.Bool
	inUse      atomic.Bool // the agent shows the cluster that this process uses the shared server
}

// draft is a container that has been created, and has no pod yet. Only the goroutine that
// created it changes it.
type draft struct {
	record
	Config     *container.Config
	HostConfig *container.HostConfig
	platform   *ocispec.Platform

	uid, gid *int
	command  []string // if set, it replaces both the entrypoint and the command
	files    fileSet
	sample   string // the id of a container of the same image, in which to look up files

	submitted chan struct{} // closed when the draft has become a pod, or has been removed
	submit    func()
}

// draft returns nil if the container is not a draft.
func (e *Engine) draft(id string) *draft {
	found, _ := e.drafts.Load(id)
	d, _ := found.(*draft)
	return d
}

// ContainerCreate checks the request, and makes a draft.
func (e *Engine) ContainerCreate(ctx context.Context, o client.ContainerCreateOptions) (none client.ContainerCreateResult, _ error) {
	if err := checkRequest(o.Config, o.HostConfig); err != nil {
		return none, err
	}
	// A name must be unique only in its run, so that a namespace's jobs do not get in each other's way.
	if run := o.Config.Labels[label.Run]; run != "" && !strings.Contains(o.Name, run) {
		if same, err := e.findInRun(ctx, o.Name, run); err != nil {
			return none, err
		} else if same != nil {
			return none, errdefs.ErrConflict.WithMessage("the name " + o.Name + " is already in use")
		}
	}
	d := &draft{
		record: record{ID: randomID(), Name: o.Name, Image: o.Config.Image, Labels: maps.Clone(o.Config.Labels), Networks: map[string][]string{}},
		Config: o.Config, HostConfig: o.HostConfig, platform: o.Platform, submitted: make(chan struct{}),
	}
	d.submit = sync.OnceFunc(func() {
		e.drafts.Delete(d.ID)
		close(d.submitted)
	})
	if o.NetworkingConfig != nil {
		for name, settings := range o.NetworkingConfig.EndpointsConfig {
			d.join(name, settings)
		}
	}
	e.drafts.Store(d.ID, d)
	return client.ContainerCreateResult{ID: d.ID}, nil
}

// randomID returns 64 hexadecimal digits, as in the id of a Docker container.
func randomID() string {
	var id [32]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return hex.EncodeToString(id[:])
}

// ContainerStart creates the pod, and waits until its container has started. For a shared
// server that another process has created, it only waits. The error is a conflict if another
// shared server has the name.
func (e *Engine) ContainerStart(ctx context.Context, id string, _ client.ContainerStartOptions) (none client.ContainerStartResult, err error) {
	d := e.draft(id)
	if d != nil {
		err = errors.Join(e.resolveUser(ctx, d), e.placeLinks(ctx, d), e.removeSample(ctx, d))
		if err == nil {
			err = e.createPod(ctx, d)
		}
		if d.submit(); err != nil {
			return none, err
		}
	}
	last, err := e.awaitStart(ctx, id, d == nil)
	if err != nil && ctx.Err() != nil {
		return none, fmt.Errorf("%w\nthe pod has not started: %s", err, e.Waiting(context.WithoutCancel(ctx), id))
	} else if err != nil {
		return none, err
	}
	if _, starting := last.Metadata.Annotations[startingAnnotation]; starting {
		return none, e.confirmStart(ctx, last)
	}
	return none, e.announce(ctx, last)
}

// awaitStart returns the pod once its container has started. If another process created the
// pod and died before it had added the Secrets, the error is "not found".
func (e *Engine) awaitStart(ctx context.Context, id string, createdByAnother bool) (last *pod, err error) {
	started := func(p *pod) (bool, error) {
		last = p
		return p.started()
	}
	if createdByAnother {
		patient, cancel := context.WithTimeout(ctx, secretPatience)
		defer cancel()
		if err := e.awaitPod(patient, id, started); patient.Err() == nil {
			return last, err
		} else if _, err := e.requestOf(ctx, id); err != nil {
			return nil, err
		}
	}
	err = e.awaitPod(ctx, id, started)
	return last, err
}

// confirmStart moves the deadline of a shared server's Job, or lifts it if the server stops by
// itself. Until that is done the server counts as created and not running, so if this process
// dies first, the next one does it.
func (e *Engine) confirmStart(ctx context.Context, p *pod) error {
	var err error
	if j, _ := p.sharedJob(); p.record().Labels[label.Scripts] != "" {
		err = e.api.patch(ctx, jobs, j, nil, fields{"activeDeadlineSeconds": nil})
	} else {
		err = e.api.moveDeadline(ctx, idleRenewal(j, p))
	}
	if err != nil {
		return err
	}
	return e.api.patch(ctx, pods, p.Metadata, fields{"annotations": fields{startingAnnotation: nil}}, nil)
}

// createPod creates a draft's pod, and then its Secrets, which the cluster deletes with it.
func (e *Engine) createPod(ctx context.Context, d *draft) error {
	image, imageErr := e.pullName(d.Image)
	helper, helperErr := e.pullName(helperImage)
	peers, peersErr := e.peersOf(ctx, d.record)
	if err := errors.Join(imageErr, helperErr, peersErr, d.files.seal()); err != nil {
		return err
	}
	spec, err := d.build(image, helper, peers)
	if err != nil {
		return err
	}
	p := pod{Spec: spec, Metadata: metadata{Labels: ourLabels(), Annotations: map[string]string{recordAnnotation: d.encode()}}}
	p.Metadata.Labels[idLabel], p.Metadata.Labels[nameLabel] = shortID(d.ID), hashOf(d.Name)
	for _, key := range selectableLabels {
		if value, has := d.Labels[key]; has {
			p.Metadata.Labels[key] = value
		}
	}
	var owner []ownerReference
	if d.HostConfig.AutoRemove {
		owner, err = e.createShared(ctx, d, p)
	} else {
		if owner, err = e.createOwned(ctx, d.ID, &p); err == nil {
			e.rememberPeers(d.ID, peers)
		}
	}
	if err != nil {
		return err
	}
	for _, s := range d.secrets() {
		s.Metadata.OwnerReferences = owner
		if err := e.api.call(ctx, http.MethodPost, secrets, nil, s, nil); err != nil {
			return err
		}
	}
	return nil
}

// selectableLabels are those labels of a container that its pod has too. The values of others
// may be too long for Kubernetes, and are only in the pod's record.
var selectableLabels = []string{label.Run, label.Shared}

// secrets returns the Secret of the request last, so that it shows that all of them were created.
func (d *draft) secrets() []secret {
	text, _ := json.Marshal(&request{Config: d.Config, HostConfig: d.HostConfig}) // Docker's requests always encode
	data := map[string][]byte{requestKey: text}
	for i, pair := range d.Config.Env {
		_, value, _ := strings.Cut(pair, "=")
		data[variableKey(i)] = []byte(value)
	}
	var all []secret
	for i, part := range d.files.parts {
		all = append(all, secret{Metadata: metadata{Name: partName(d.ID, i), Labels: ourLabels()}, Immutable: true, Data: map[string][]byte{partKey: part}})
	}
	return append(all, secret{Metadata: metadata{Name: objectName(d.ID), Labels: ourLabels()}, Immutable: true, Data: data})
}

// createOwned creates a pod that ends with this process, and returns it as an owner.
func (e *Engine) createOwned(ctx context.Context, id string, p *pod) ([]ownerReference, error) {
	lease, err := e.currentLease(ctx)
	if err != nil {
		return nil, err
	}
	p.Metadata.Name, p.Metadata.OwnerReferences = objectName(id), lease.asOwner()
	err = e.api.create(ctx, pods, p)
	return []ownerReference{{APIVersion: "v1", Kind: "Pod", Name: p.Metadata.Name, UID: p.Metadata.UID}}, err
}

// createShared creates the Job of a shared server, and returns it as an owner. The Job's name
// comes from the server's, so of several processes only one succeeds. A Job cannot be renamed,
// so the name ends with a number, which is raised past those of retired and ended servers.
func (e *Engine) createShared(ctx context.Context, d *draft, p pod) ([]ownerReference, error) {
	p.Metadata.Annotations[startingAnnotation] = ""
	for number := 0; ; number++ {
		j := newJob(metadata{Name: fmt.Sprintf("zukhruf-shared-%s-%d", hashOf(d.Name), number), Labels: p.Metadata.Labels}, p, startDeadline)
		j.Spec.TTLSecondsAfterFinished = int(exitedLife.Seconds())
		var other job
		switch err := e.api.get(ctx, jobs+"/"+j.Metadata.Name, &other); {
		case errdefs.IsNotFound(err):
			if err = e.createJob(ctx, j); err == nil {
				e.jobs.Store(shortID(d.ID), j.Metadata)
			}
			return j.asOwner(), err
		case err != nil:
			return nil, err
		case !other.ended() && other.Metadata.Labels[nameLabel] == hashOf(d.Name):
			// Wait for its pod, which is what the caller will look for.
			err := e.watchJob(ctx, other.Metadata, byID(other.Metadata.Labels[idLabel]), func(*pod) (bool, error) { return true, nil })
			return nil, errors.Join(errdefs.ErrConflict.WithMessage("the name "+d.Name+" is already in use"), err)
		}
	}
}

// createJob first tries the Job's pod in a dry run. If a quota or pod security refuses that,
// the cluster would accept the Job, and only fail to create the pod later.
func (e *Engine) createJob(ctx context.Context, j *job) error {
	trial := j.Spec.Template
	trial.Metadata.GenerateName = j.Metadata.Name + "-"
	if err := e.api.call(ctx, http.MethodPost, pods, url.Values{"dryRun": {"All"}}, trial, nil); err != nil {
		// The pod that has used up the quota may be that of this very Job, from another process.
		if e.api.get(ctx, jobs+"/"+j.Metadata.Name, nil) == nil {
			return errdefs.ErrConflict.WithMessage("the Job " + j.Metadata.Name + " exists already")
		}
		return err
	}
	return e.api.create(ctx, jobs, j)
}
