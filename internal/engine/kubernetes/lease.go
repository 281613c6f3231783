package kubernetes

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/containerd/errdefs"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
)

// A lease is a Job that runs no pod. When its deadline passes, the cluster deletes it and
// everything that it owns. So a process's pods go when it stops moving that deadline, even if
// its machine has vanished without closing any connection.
const (
	// leaseTime is how far ahead the deadline is moved.
	leaseTime = 20 * time.Second
	// renewInterval is how often it is moved, and how often a heartbeat is sent.
	renewInterval = 3 * time.Second
	// idleLife is how long the Job of a server from Reuse outlasts its last user.
	idleLife = time.Hour
	// keptTime is how long a failed test's container stays, if the user asks to keep it.
	keptTime = 24 * time.Hour
)

// newJob returns a Job that runs the pod once, and fails at the deadline.
func newJob(m metadata, p pod, deadline time.Duration) *job {
	j := &job{Metadata: m}
	j.Spec.Parallelism, j.Spec.ActiveDeadlineSeconds, j.Spec.Template = 1, int(deadline.Seconds()), p
	return j
}

func ourLabels() map[string]string { return map[string]string{managerLabel: manager} }

// ended reports whether the Job is finishing or being deleted.
func (j *job) ended() bool {
	return j.Metadata.deleted() || slices.ContainsFunc(j.Status.Conditions, func(c condition) bool { return c.Status == "True" && c.Type != "Suspended" })
}

func (j *job) asOwner() []ownerReference {
	return []ownerReference{{APIVersion: "batch/v1", Kind: "Job", Name: j.Metadata.Name, UID: j.Metadata.UID}}
}

func (e *Engine) createLease(ctx context.Context, prefix string, life time.Duration) (*job, error) {
	// The pod never runs, but a policy on registries judges its image all the same.
	image, err := e.pullName(helperImage)
	if err != nil {
		return nil, err
	}
	never := pod{Spec: newPodSpec(newContainer(mainContainer, image))}
	j := newJob(metadata{GenerateName: prefix, Labels: ourLabels()}, never, life)
	j.Spec.Parallelism = 0
	return j, e.api.create(ctx, jobs, j)
}

// currentLease returns this process's lease. It makes another if that has expired, as it does
// while a laptop sleeps.
func (e *Engine) currentLease(ctx context.Context) (*job, error) {
	e.leaseMu.Lock()
	defer e.leaseMu.Unlock()
	if e.lease != nil {
		var j job
		if err := e.api.get(ctx, jobs+"/"+e.lease.Metadata.Name, &j); err == nil && !j.ended() {
			return e.lease, nil
		} else if err != nil && !errdefs.IsNotFound(err) {
			return nil, err
		}
	}
	// The start is by this machine's clock, which may differ from the cluster's. It is read before
	// the create, so that a slow reply cannot shorten the lease.
	started := time.Now()
	j, err := e.createLease(ctx, "zukhruf-lease-", leaseTime)
	if err == nil {
		err = e.startRenewing(ctx, renewal{Job: j.Metadata, Started: started, Ahead: leaseTime})
	}
	if err != nil {
		return nil, fmt.Errorf("the Job that owns this process's pods: %w", err)
	}
	e.lease = j
	return j, nil
}

// renewal asks the agent to keep a Job's deadline ahead of the present.
type renewal struct {
	Job     metadata
	Started time.Time // a Job's deadline counts from its start
	Ahead   time.Duration
}

func (a *api) moveDeadline(ctx context.Context, r renewal) error {
	return a.patch(ctx, jobs, r.Job, nil, fields{"activeDeadlineSeconds": int((time.Since(r.Started) + r.Ahead).Seconds())})
}

// renew keeps moving the deadline until the Job is gone.
func (a *api) renew(r renewal) {
	for range time.Tick(renewInterval) {
		ctx, cancel := context.WithTimeout(context.Background(), 2*renewInterval)
		err := a.moveDeadline(ctx, r)
		if cancel(); errdefs.IsNotFound(err) {
			return
		}
	}
}

// startRenewing moves the deadline once itself, because the agent could not report a failure.
func (e *Engine) startRenewing(ctx context.Context, r renewal) error {
	if err := e.api.moveDeadline(ctx, r); err != nil {
		return err
	}
	_, err := e.agent.ask(ctx, agentRequest{Renew: &r})
	return err
}

// idleRenewal keeps the Job j, which runs p, until it has been unused for idleLife.
func idleRenewal(j metadata, p *pod) renewal {
	return renewal{Job: j, Started: p.Metadata.CreationTimestamp, Ahead: idleLife}
}

// Use keeps a shared server that cannot stop by itself until an hour after this process has ended.
func (e *Engine) Use(ctx context.Context, id string) error {
	r, err := e.requestOf(ctx, id)
	if err != nil || r.inUse.Load() {
		return err
	}
	p, err := e.find(ctx, id)
	if err != nil {
		return err
	}
	j, _ := p.sharedJob()
	err = e.startRenewing(ctx, idleRenewal(j, p))
	r.inUse.Store(err == nil)
	return err
}

// InUse reports whether a live process on any machine has called [Engine.Use] for a shared server.
// A process counts for leaseTime after its end.
func (e *Engine) InUse(ctx context.Context, id string) (bool, error) {
	p, err := e.find(ctx, id)
	if err != nil {
		return false, err
	}
	m, _ := p.sharedJob()
	var j job
	if err := e.api.get(ctx, jobs+"/"+m.Name, &j); err != nil {
		return false, err
	}
	r := idleRenewal(m, p)
	renewed := r.Started.Add(time.Duration(j.Spec.ActiveDeadlineSeconds)*time.Second - r.Ahead)
	return time.Since(renewed) < leaseTime, nil
}

// Keep makes the container that has this name in a run outlive its process, by a day.
func (e *Engine) Keep(ctx context.Context, name, run string) error {
	p, err := e.findInRun(ctx, name, run)
	if p == nil {
		return err
	}
	j, err := e.createLease(ctx, "zukhruf-kept-", keptTime)
	if err != nil {
		return err
	}
	// The patch adds an owner, and the pod stays while it has any.
	return e.api.patch(ctx, pods, p.Metadata, fields{"ownerReferences": j.asOwner(), "annotations": fields{keeperAnnotation: j.Metadata.UID}}, nil)
}

// heartbeat is a command in a pod that is sent a line every renewInterval.
type heartbeat struct {
	Pod     string
	Command []string
}

// Heartbeat runs a command in a container, and sends it a line every few seconds for as long
// as this process lives. It begins after a moment, so that a short process is spared the cost.
func (e *Engine) Heartbeat(ctx context.Context, id string, command []string) error {
	r, err := e.requestOf(ctx, id)
	if err != nil || !r.inUse.CompareAndSwap(false, true) {
		return err
	}
	// The agent is asked at once, since this process may be stopped in a debugger later.
	_, err = e.agent.ask(ctx, agentRequest{Heartbeat: &heartbeat{r.podName, command}})
	r.inUse.Store(err == nil)
	return err
}

// beat runs the heartbeat's command, and again if its connection breaks, until the pod is gone.
func (a *api) beat(h heartbeat) {
	for range time.Tick(renewInterval) {
		// A connection can break silently, so each is used only for a while.
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		lines, input := io.Pipe()
		go func() {
			defer input.Close()
			for _, err := input.Write([]byte("\n")); err == nil && pause(ctx, renewInterval) == nil; {
				_, err = input.Write([]byte("\n"))
			}
		}()
		err := a.run(ctx, h.Pod, backend.Command{Args: h.Command, Stdin: lines})
		cancel()
		if _ = lines.Close(); errdefs.IsNotFound(err) {
			return
		}
	}
}
