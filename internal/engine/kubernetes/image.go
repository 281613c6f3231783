package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// Kubernetes does not say what an image's entrypoint is, and our servers' scripts must run in
// front of it. The registry may be out of reach, or the image only on the nodes. So a Job runs a
// probe of the image. It then stays for an hour with no pod, and holds the result for other processes.
const (
	// factsAnnotation holds [imageFacts], as JSON. It is a stored format.
	factsAnnotation = label.Prefix + "v1.image"
	// probeLabel holds a hash of the image's name.
	probeLabel = label.Prefix + "image"
	factsLife  = time.Hour
	// factsMemory is how long a process uses the facts before it reads them again.
	factsMemory = time.Minute
)

// imageFacts is what a probe has found.
type imageFacts struct {
	ID         string   `json:"id"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Env        []string `json:"env,omitempty"`
	// Problem says why the other fields are not known.
	Problem string `json:"problem,omitempty"`

	read time.Time
}

// commandOf returns the whole command of a container, or nil if it is not known.
func (f *imageFacts) commandOf(config *container.Config) []string {
	switch {
	case f.Problem != "":
		return nil
	case slices.Equal(config.Entrypoint, []string{""}):
		return config.Cmd
	case len(config.Entrypoint) > 0:
		return slices.Concat(config.Entrypoint, config.Cmd)
	case len(config.Cmd) > 0:
		return slices.Concat(f.Entrypoint, config.Cmd)
	}
	return slices.Concat(f.Entrypoint, f.Cmd)
}

func (f *imageFacts) describe() (described image.InspectResponse) {
	// The type of Config is from a module that we do not require, so it cannot be named here.
	text, _ := json.Marshal(fields{"Id": f.ID, "Os": "linux", "Config": f})
	_ = json.Unmarshal(text, &described) // the fields have the same names and types
	return described
}

// DescribeImage returns an image's id, entrypoint, command and variables. The image must have sh.
func (e *Engine) DescribeImage(ctx context.Context, ref string) (image.InspectResponse, error) {
	facts, err := e.describeImage(ctx, ref)
	if err == nil && facts.Problem != "" {
		err = errors.New(facts.Problem)
	}
	if err != nil {
		return image.InspectResponse{}, fmt.Errorf("the image %s: %w", ref, err)
	}
	return facts.describe(), nil
}

// WaitingForImage says what [Engine.DescribeImage] waits for.
func (e *Engine) WaitingForImage(ctx context.Context, ref string) string {
	name, _ := e.pullName(ref) // DescribeImage reports the error
	return e.waiting(ctx, probeLabel+"="+hashOf(name))
}

// ImageInspect is [Engine.DescribeImage] if some process has probed the image lately. Otherwise
// the error is "not found".
func (e *Engine) ImageInspect(ctx context.Context, ref string, _ ...client.ImageInspectOption) (none client.ImageInspectResult, _ error) {
	facts, _, err := e.storedFacts(ctx, ref)
	if err == nil && facts == nil {
		err = errdefs.ErrNotFound.WithMessage("the image " + ref + " has not been probed")
	}
	if err != nil {
		return none, err
	}
	return client.ImageInspectResult{InspectResponse: facts.describe()}, nil
}

// knownImage returns the facts that this process has read, or nil.
func (e *Engine) knownImage(ref string) *imageFacts {
	found, _ := e.images.Load(ref)
	facts, _ := found.(*imageFacts)
	return facts
}

func probeName(image string) string { return "zukhruf-image-" + hashOf(image) }

// storedFacts returns the image's facts. If there are none yet, it returns the probe's Job, if that exists.
func (e *Engine) storedFacts(ctx context.Context, ref string) (*imageFacts, *job, error) {
	if facts := e.knownImage(ref); facts != nil && time.Since(facts.read) < factsMemory {
		return facts, nil, nil
	}
	name, err := e.pullName(ref)
	if err != nil {
		return nil, nil, err
	}
	var j job
	switch err := e.api.get(ctx, jobs+"/"+probeName(name), &j); {
	case errdefs.IsNotFound(err):
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case j.Metadata.Labels[managerLabel] != manager:
		return nil, nil, fmt.Errorf("the Job %s lacks the label %s=%s, so it is somebody else's; it was left alone", j.Metadata.Name, managerLabel, manager)
	}
	facts := &imageFacts{read: time.Now()}
	if json.Unmarshal([]byte(j.Metadata.Annotations[factsAnnotation]), facts) != nil {
		return nil, &j, nil
	}
	e.images.Store(ref, facts)
	return facts, nil, nil
}

// describeImage probes an image, or helps the process that is probing it.
func (e *Engine) describeImage(ctx context.Context, ref string) (*imageFacts, error) {
	const maxAttempts = 5
	var lastErr error
	for failures := 0; ; {
		facts, j, err := e.storedFacts(ctx, ref)
		switch {
		case facts != nil || err != nil:
			return facts, err
		case failures == maxAttempts:
			return nil, lastErr
		case j == nil:
			err = e.createProbe(ctx, ref)
		case j.ended():
			err = errors.Join(errGone(j.Metadata.Name), e.api.delete(ctx, jobs, j.Metadata))
		default:
			err = e.finishProbe(ctx, j.Metadata)
		}
		// Another process may have made the Job first, or have finished and deleted its pod.
		if err != nil && !errdefs.IsConflict(err) && !errdefs.IsNotFound(err) {
			return nil, err
		} else if err != nil {
			lastErr = err
			failures++
		}
	}
}

func (e *Engine) createProbe(ctx context.Context, ref string) error {
	name, err := e.pullName(ref)
	if err != nil {
		return err
	}
	labels := ourLabels()
	labels[probeLabel] = hashOf(name)
	p := probePod(name, "")
	p.Metadata.Labels = labels
	return e.createJob(ctx, newJob(metadata{Name: probeName(name), Labels: labels}, p, startDeadline))
}

// finishProbe waits for the probe's pod, and stores what it shows. Several processes may do so at once.
func (e *Engine) finishProbe(ctx context.Context, j metadata) error {
	selector := "batch.kubernetes.io/controller-uid=" + j.UID
	err := e.watchJob(ctx, j, selector, func(*pod) (bool, error) { return true, nil })
	var facts imageFacts
	if err == nil {
		facts, err = e.probe(ctx, selector)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w\nthe pod that reads its entrypoint has not started: %s", err, e.waiting(context.WithoutCancel(ctx), selector))
	}
	// The first result stands, since a later one may have been read while the pod was being stopped.
	var current job
	if err := e.api.get(ctx, jobs+"/"+j.Name, &current); current.Metadata.Annotations[factsAnnotation] != "" {
		return err
	}
	if errdefs.IsNotFound(err) {
		return err
	} else if err != nil {
		return errors.Join(err, e.api.delete(ctx, jobs, j)) // so that the next test tries afresh
	}
	text, _ := json.Marshal(facts) // strings always encode
	// The cluster now deletes the pod, and the Job at its deadline.
	return e.api.patch(ctx, jobs, j, fields{"annotations": fields{factsAnnotation: string(text)}},
		fields{"parallelism": 0, "activeDeadlineSeconds": int(factsLife.Seconds())})
}
