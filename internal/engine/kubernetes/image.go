package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// Kubernetes does not say what an image's entrypoint is, and our servers' scripts must run in
// front of it. The registry may be out of reach, or the image only on the nodes. So a Job starts
// the image twice, once with its own command and once with probeArgument, and a shell in the same
// pod reads both command lines from /proc.
//
// Both processes stand still before their first instruction: LD_PRELOAD names their standard
// input, and the dynamic loader waits to read it. A statically linked program does run, until
// the pod is deleted. The Job stays for an hour with no pod, and holds the result for other processes.
const (
	// factsAnnotation holds [imageFacts], as JSON. It is a stored format.
	factsAnnotation = label.Prefix + "v1.image"
	// probeLabel holds a hash of the image's name.
	probeLabel = label.Prefix + "image"
	factsLife  = time.Hour
	// factsMemory is how long a process uses the facts before it reads them again.
	factsMemory = time.Minute

	probeVariable = "ZUKHRUF_IMAGE_PROBE" // names each container of the pod to the shell
	probeArgument = "--zukhruf-image-probe"
	// The names of the two containers beside the shell's.
	withCommand, withArgument = "command", "argument"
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
	spec := newPodSpec(newContainer(withCommand, name), newContainer(withArgument, name), newContainer(mainContainer, name, "sh"))
	spec.ShareProcessNamespace, spec.Containers[1].Args = true, []string{probeArgument}
	for i := range spec.Containers {
		c := &spec.Containers[i]
		c.Stdin, c.Env, c.Resources = true, []variable{{Name: probeVariable, Value: c.Name}}, resourcesOf(helperMemory, helperCPUs)
		if c.Name != mainContainer {
			c.Env = append(c.Env, variable{Name: "LD_PRELOAD", Value: "/dev/stdin"})
		}
	}
	labels := ourLabels()
	labels[probeLabel] = hashOf(name)
	j := newJob(metadata{Name: probeName(name), Labels: labels}, pod{Metadata: metadata{Labels: labels}, Spec: spec}, startDeadline)
	return e.createJob(ctx, j)
}

// finishProbe waits for the probe's pod, and stores what it shows. Several processes may do so at once.
func (e *Engine) finishProbe(ctx context.Context, j metadata) error {
	var last *pod
	var cannotRun error
	err := e.watchJob(ctx, j, "batch.kubernetes.io/controller-uid="+j.UID, func(p *pod) (bool, error) {
		if last = p; p.Metadata.deleted() {
			return false, errGone(p.Metadata.Name)
		}
		started, err := p.started() // the shell starts last
		if errors.Is(err, errCannotRun) {
			cannotRun = err
			return true, nil
		}
		return started, err
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w\nthe pod that reads its entrypoint has not started: %s", err, e.waiting(context.WithoutCancel(ctx), probeLabel+"="+j.Labels[probeLabel]))
	} else if errdefs.IsNotFound(err) {
		return err
	} else if err != nil {
		return errors.Join(err, e.api.delete(ctx, jobs, j)) // so that the next test tries afresh
	}
	facts := imageFacts{Problem: fmt.Sprint("on Kubernetes it needs sh: ", cannotRun)}
	if cannotRun == nil {
		output, err := e.api.shell(ctx, last.Metadata.Name, listProcesses)
		if err != nil {
			if now := new(pod); errdefs.IsNotFound(e.api.get(ctx, pods+"/"+last.Metadata.Name, now)) || now.Metadata.deleted() {
				return errGone(last.Metadata.Name)
			}
			return err
		}
		facts = readProbe(output, last)
	}
	facts.ID = last.statusOf(mainContainer).ImageID
	text, _ := json.Marshal(facts) // strings always encode
	// The first result stands, since a later one may have been read while the pod was being stopped.
	var current job
	if err := e.api.get(ctx, jobs+"/"+j.Name, &current); err != nil || current.Metadata.Annotations[factsAnnotation] != "" {
		return err
	}
	change := fields{"resourceVersion": current.Metadata.ResourceVersion, "annotations": fields{factsAnnotation: string(text)}}
	// The cluster now deletes the pod, and the Job at its deadline.
	return e.api.patch(ctx, jobs, j, change, fields{"parallelism": 0, "activeDeadlineSeconds": int(factsLife.Seconds())})
}

// listProcesses prints each process's folder, name, arguments and variables.
const listProcesses = `for p in /proc/[0-9]*; do
	printf '%s\036' "${p#/proc/}"
	for file in comm cmdline environ; do cat "$p/$file" 2>/dev/null; printf '\036'; done
	printf '\035'
done`

type process struct {
	pid       int
	name      string
	args, env []string
}

// firstProcesses reads the output of listProcesses, and returns the first process of each container.
func firstProcesses(listing string) map[string]process {
	words := func(text string) []string { return strings.Split(strings.TrimSuffix(text, "\x00"), "\x00") }
	first := map[string]process{}
	for entry := range strings.SplitSeq(listing, "\x1d") {
		parts := strings.Split(entry, "\x1e")
		if len(parts) < 4 || parts[2] == "" {
			continue
		}
		p := process{name: strings.TrimSuffix(parts[1], "\n"), args: words(parts[2]), env: words(parts[3])}
		p.pid, _ = strconv.Atoi(parts[0]) // the script's pattern matches only numbers
		for _, pair := range p.env {
			if name, ok := strings.CutPrefix(pair, probeVariable+"="); ok && p.pid <= cmp.Or(first[name].pid, p.pid) {
				first[name] = p
			}
		}
	}
	return first
}

// command returns the arguments without a script's interpreter, which the kernel has put in
// front. The process's name is still the script's, cut to 15 bytes.
func (p process) command() []string {
	for i, word := range p.args[:min(len(p.args), 3)] {
		if name := path.Base(word); name[:min(len(name), 15)] == p.name {
			return p.args[i:]
		}
	}
	return p.args
}

// readProbe works out an image's facts from the processes of the probe's pod.
func readProbe(listing string, p *pod) (facts imageFacts) {
	first := firstProcesses(listing)
	for _, pair := range first[mainContainer].env {
		if name, _, _ := strings.Cut(pair, "="); !slices.Contains([]string{probeVariable, "HOSTNAME", "HOME"}, name) && !strings.HasPrefix(name, "KUBERNETES_") {
			facts.Env = append(facts.Env, pair)
		}
	}
	slices.Sort(facts.Env)
	whole, marked := first[withCommand].command(), first[withArgument].command()
	// With no entrypoint, the runtime takes the argument for a program, and cannot find it.
	failure := p.statusOf(withArgument).failure()
	switch n := len(marked) - 1; {
	case failure != nil && strings.Contains(failure.Error(), probeArgument):
		facts.Cmd = whole
	case n > 0 && marked[n] == probeArgument && len(whole) >= n && slices.Equal(whole[:n], marked[:n]):
		facts.Entrypoint, facts.Cmd = whole[:n], whole[n:]
	case n < 0 && len(whole) > 0 && failure == nil: // a static program has refused the argument, and exited
		facts.Entrypoint, facts.Cmd = whole[:1], whole[1:]
	default:
		facts.Problem = fmt.Sprint("on Kubernetes its entrypoint could not be read: ", cmp.Or(failure, errors.New("it is statically linked, and does not keep running")))
	}
	return facts
}
