package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
)

// errGone returns the error for a container that has no pod.
func errGone(ref string) error {
	return errdefs.ErrNotFound.WithMessage("no such container: " + ref)
}

// awaitPod calls done with each state of a container's pod, until it returns true or an
// error. It first waits until a draft has been started. If the pod goes, the error is "not found".
func (e *Engine) awaitPod(ctx context.Context, id string, done func(*pod) (bool, error)) error {
	if d := e.draft(id); d != nil {
		select {
		case <-d.submitted:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	observe := func(p *pod) (bool, error) {
		if p == nil {
			return false, errGone(id)
		}
		e.noteEnding(p)
		return done(p)
	}
	if j, ok := e.jobs.Load(shortID(id)); ok {
		return e.watchJob(ctx, j.(metadata), byID(id), observe)
	}
	return e.api.watchPod(ctx, byID(id), observe)
}

// watchJob is [api.watchPod] for the pod of a Job, which may not have been created yet. done
// gets no nil pod. If the Job has ended or its pod goes, the error is "not found".
func (e *Engine) watchJob(ctx context.Context, j metadata, selector string, done func(*pod) (bool, error)) error {
	const checkInterval = time.Second
	for {
		// While there is no pod, the watch is broken off now and then to see why.
		watching, interrupt := context.WithCancel(ctx)
		check := time.AfterFunc(checkInterval, interrupt)
		seen := false
		err := e.api.watchPod(watching, selector, func(p *pod) (bool, error) {
			if p == nil && seen {
				return false, errGone(j.Name)
			} else if p == nil {
				return false, nil
			}
			seen = true
			check.Stop()
			return done(p)
		})
		check.Stop()
		interrupted := watching.Err() != nil && ctx.Err() == nil
		if interrupt(); err == nil || !interrupted {
			return err
		}
		if err := e.checkJob(ctx, j); err != nil && !seen {
			return err
		}
	}
}

// checkJob returns why a Job has no pod, or nil if it may still get one.
func (e *Engine) checkJob(ctx context.Context, m metadata) error {
	var j job
	if err := e.api.get(ctx, jobs+"/"+m.Name, &j); err != nil {
		return err
	} else if j.Metadata.UID != m.UID || j.ended() {
		return errGone(m.Name)
	}
	if last := e.lastEvent(ctx, m); last.Reason == "FailedCreate" && !quotaRace.MatchString(last.Message) {
		return errors.Join(errdefs.ErrPermissionDenied.WithMessage(last.Message), e.api.delete(ctx, jobs, m))
	}
	return nil
}

// lastEvent returns the zero value if the object has none, or if events cannot be read.
func (e *Engine) lastEvent(ctx context.Context, m metadata) (last event) {
	var found list[event]
	_ = e.api.call(ctx, http.MethodGet, events, url.Values{"fieldSelector": {"involvedObject.uid=" + m.UID}}, nil, &found)
	if len(found.Items) > 0 { // an event's name ends with its time, so they are listed in order
		last = found.Items[len(found.Items)-1]
	}
	return last
}

// statusTimeout bounds the calls that only explain a wait or a failure.
const statusTimeout = 3 * time.Second

// Waiting says what the pod of a container that is starting waits for, in the cluster's words.
func (e *Engine) Waiting(ctx context.Context, id string) string {
	if d := e.draft(id); d != nil {
		return e.WaitingForImage(ctx, d.Image)
	}
	return e.waiting(ctx, byID(id))
}

func (e *Engine) waiting(ctx context.Context, selector string) string {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	found, err := e.api.listPods(ctx, selector)
	p := oldest(found.Items)
	if err != nil {
		return err.Error()
	} else if p == nil {
		return "its pod is being created"
	}
	for _, c := range p.Status.Conditions {
		if c.Type == "PodScheduled" && c.Status == "False" {
			return fmt.Sprintf("the pod %s cannot be scheduled yet: %s", p.Metadata.Name, c.Message)
		}
	}
	return fmt.Sprintf("the pod %s: %s", p.Metadata.Name, cmp.Or(e.lastEvent(ctx, p.Metadata).Message, p.Status.Phase))
}

// AwaitExit implements [backend.Backend]. A pod never starts again, so both conditions are the same.
func (e *Engine) AwaitExit(ctx context.Context, id string, _ container.WaitCondition) (result func() (int, error)) {
	type outcome struct {
		code int
		err  error
	}
	ended := make(chan outcome, 1)
	go func() {
		code, seen := -1, false
		err := e.awaitPod(ctx, id, func(p *pod) (bool, error) {
			seen = true
			if exit := p.exit(); exit != nil {
				code = exit.ExitCode
			}
			return code >= 0, nil
		})
		if errdefs.IsNotFound(err) && seen { // it was deleted by force, or its node has gone
			code, err = killedCode, nil
		}
		ended <- outcome{code, err}
	}()
	return func() (int, error) {
		o := <-ended
		return o.code, o.err
	}
}

// noteEnding remembers why the cluster has ended a pod, since the pod may soon be gone.
func (e *Engine) noteEnding(p *pod) {
	why := p.disruption()
	if exit := p.exit(); why == "" && exit != nil && exit.Reason == "OOMKilled" {
		why = "it was OOM-killed: it needs more than its Options.Memory"
	} else if why != "" {
		why = "the cluster ended its pod: " + why
	}
	if why != "" {
		e.endings.Store(p.record().ID, why)
	}
}

// Ending returns why the cluster has ended a container, or "" if it has not.
func (e *Engine) Ending(ctx context.Context, id string) string {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	_, err := e.find(ctx, id)
	return e.knownEnding(id, errdefs.IsNotFound(err))
}

// knownEnding is [Engine.Ending] with no call. gone says that the container has no pod.
func (e *Engine) knownEnding(id string, gone bool) string {
	if why, ok := e.endings.Load(id); ok {
		return why.(string)
	} else if gone && e.owns(id) {
		return "something else deleted its pod, as an eviction does; " + e.target.Kubectl() + " get events may say why"
	}
	return ""
}
