package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// find returns the pod of the container with that name, id or short id. A pod that is being
// deleted does not count.
func (e *Engine) find(ctx context.Context, ref string) (*pod, error) {
	selectors := []string{nameLabel + "=" + hashOf(ref)}
	if len(ref) >= shortIDLength && strings.Trim(ref, "0123456789abcdef") == "" {
		selectors = slices.Insert(selectors, 0, byID(ref))
	}
	for _, selector := range selectors {
		found, err := e.api.listPods(ctx, selector)
		if err != nil {
			return nil, err
		}
		p := oldest(slices.DeleteFunc(found.Items, func(p *pod) bool {
			e.noteEnding(p)
			r := p.record()
			return p.Metadata.deleted() || r.Name != ref && !strings.HasPrefix(r.ID, ref)
		}))
		if p != nil {
			return p, nil
		}
	}
	if why := e.knownEnding(ref, true); why != "" {
		return nil, fmt.Errorf("%w, because %s", errGone(ref), why)
	}
	return nil, errGone(ref)
}

// findInRun returns the pod of a run's container with that name, or nil.
func (e *Engine) findInRun(ctx context.Context, name, run string) (*pod, error) {
	found, err := e.api.listPods(ctx, nameLabel+"="+hashOf(name)+","+label.Run+"="+run)
	return oldest(slices.DeleteFunc(found.Items, func(p *pod) bool { return p.Metadata.deleted() })), err
}

func (e *Engine) findRunning(ctx context.Context, id string) (*pod, error) {
	p, err := e.find(ctx, id)
	if err == nil && !p.running() {
		message := "the container " + shortID(id) + " is not running"
		if why := e.knownEnding(id, false); why != "" {
			message += ", because " + why
		}
		return nil, errdefs.ErrConflict.WithMessage(message)
	}
	return p, err
}

// requestOf makes no call for a container that this process has inspected.
func (e *Engine) requestOf(ctx context.Context, id string) (*request, error) {
	if r, ok := e.requests.Load(id); ok {
		return r.(*request), nil
	}
	p, err := e.find(ctx, id)
	if err != nil {
		return nil, err
	}
	return e.readRequest(ctx, p)
}

func (e *Engine) readRequest(ctx context.Context, p *pod) (*request, error) {
	id := p.record().ID
	known, ok := e.requests.Load(id)
	if !ok {
		var s secret
		r := &request{podName: p.Metadata.Name}
		if err := e.api.get(ctx, secrets+"/"+objectName(id), &s); err != nil {
			return nil, err
		} else if err := json.Unmarshal(s.Data[requestKey], r); err != nil {
			return nil, err
		}
		known, _ = e.requests.LoadOrStore(id, r)
	}
	return known.(*request), nil
}

// ContainerInspect describes a container. Each port is published on the pod's own address.
func (e *Engine) ContainerInspect(ctx context.Context, ref string, _ client.ContainerInspectOptions) (none client.ContainerInspectResult, _ error) {
	p, err := e.find(ctx, ref)
	if err != nil {
		return none, err
	}
	rec, state := p.record(), stateOf(p)
	r, err := e.readRequest(ctx, p)
	if errdefs.IsNotFound(err) {
		// The pod's creator is about to add the Secret, or died before it could.
		r = &request{Config: &container.Config{Image: rec.Image, Labels: rec.Labels}, HostConfig: new(container.HostConfig)}
		if time.Since(p.Metadata.CreationTimestamp) > secretPatience {
			state = &container.State{Status: container.StateDead}
		}
	} else if err != nil {
		return none, err
	}
	if len(probeOf(r.Config.Healthcheck).Exec.Command) > 0 {
		state.Health = &container.Health{Status: container.Starting, Log: []*container.HealthcheckResult{{Output: "the pod's readiness probe has not passed"}}}
		if p.statusOf(mainContainer).Ready {
			state.Health = &container.Health{Status: container.Healthy}
		}
	}
	r.podIP.Store(p.Status.PodIP)
	ip, _ := netip.ParseAddr(p.Status.PodIP) // a pod that has not started has none
	settings := &container.NetworkSettings{Ports: network.PortMap{}, Networks: map[string]*network.EndpointSettings{}}
	for name, aliases := range rec.Networks {
		settings.Networks[name] = &network.EndpointSettings{IPAddress: ip, Aliases: aliases}
	}
	for port := range r.HostConfig.PortBindings {
		if p.running() && ip.IsValid() {
			settings.Ports[port] = []network.PortBinding{{HostIP: ip, HostPort: strconv.Itoa(int(port.Num()))}}
		}
	}
	config, host := *r.Config, *r.HostConfig
	if facts := e.knownImage(rec.Image); facts != nil {
		config.Env = slices.Concat(facts.Env, config.Env)
	}
	return client.ContainerInspectResult{Container: container.InspectResponse{
		ID: rec.ID, Name: "/" + rec.Name, Created: p.Metadata.CreationTimestamp.Format(time.RFC3339), Image: p.statusOf(mainContainer).ImageID,
		Config: &config, HostConfig: &host, State: state, NetworkSettings: settings,
	}}, nil
}

func stateOf(p *pod) *container.State {
	s := &container.State{Status: p.state(), Running: p.state() == container.StateRunning, Error: p.disruption()}
	if exit := p.exit(); exit != nil {
		s.ExitCode, s.OOMKilled = exit.ExitCode, exit.Reason == "OOMKilled"
		s.StartedAt, s.FinishedAt = exit.StartedAt.Format(time.RFC3339), exit.FinishedAt.Format(time.RFC3339)
	} else if p.running() {
		s.StartedAt = p.statusOf(mainContainer).State.Running.StartedAt.Format(time.RFC3339)
	}
	return s
}

// ContainerList lists the containers that have pods. It knows the filters label and status.
func (e *Engine) ContainerList(ctx context.Context, o client.ContainerListOptions) (list client.ContainerListResult, err error) {
	selector := idLabel
	for filter := range o.Filters["label"] {
		if key, _, _ := strings.Cut(filter, "="); slices.Contains(selectableLabels, key) {
			selector += "," + filter
		}
	}
	found, err := e.api.listPods(ctx, selector)
	for _, p := range found.Items {
		r, state, states := p.record(), p.state(), o.Filters["status"]
		if r.ID != "" && !p.Metadata.deleted() && (o.All || state == container.StateRunning) &&
			backend.HasLabels(r.Labels, o.Filters) && (states == nil || states[string(state)]) && o.Filters["volume"] == nil {
			list.Items = append(list.Items, container.Summary{
				ID: r.ID, Names: []string{"/" + r.Name}, Image: r.Image, ImageID: p.statusOf(mainContainer).ImageID,
				Created: p.Metadata.CreationTimestamp.Unix(), Labels: r.Labels, State: state,
			})
		}
	}
	return list, err
}

// PodIP returns the address that a container's pod had when it was last inspected, or "".
func (e *Engine) PodIP(id string) (ip string) {
	if r, ok := e.requests.Load(id); ok {
		ip, _ = r.(*request).podIP.Load().(string)
	}
	return ip
}

// ShellCommand returns the command by which a person opens a shell in a container of a run.
func (e *Engine) ShellCommand(id string) string {
	return e.target.Kubectl() + " exec -it " + objectName(id) + " -c " + mainContainer + " -- sh"
}

// StopCommand returns the command by which a person removes a container.
func (e *Engine) StopCommand(id string) string {
	return e.target.Kubectl() + " delete pod -l " + byID(id)
}

// ContainerRename gives a container another name. Its pod keeps its own.
func (e *Engine) ContainerRename(ctx context.Context, ref string, o client.ContainerRenameOptions) (none client.ContainerRenameResult, _ error) {
	p, err := e.find(ctx, ref)
	if err != nil {
		return none, err
	}
	r, labels := p.record(), fields{nameLabel: hashOf(o.NewName)}
	r.Name = o.NewName
	// The Job comes first. While the pod has the old name, the next process repeats both steps.
	if j, ok := p.sharedJob(); ok {
		if err := e.api.patch(ctx, jobs, j, fields{"labels": labels}, nil); err != nil {
			return none, err
		}
	}
	return none, e.api.patch(ctx, pods, p.Metadata, fields{"labels": labels, "annotations": fields{recordAnnotation: r.encode()}}, nil)
}

// ContainerKill sends a signal by sh in the container. No process can send KILL to its own
// container's first process, so for that the kubelet stops the pod. It sends the image's stop
// signal, and KILL two seconds later.
func (e *Engine) ContainerKill(ctx context.Context, id string, o client.ContainerKillOptions) (none client.ContainerKillResult, _ error) {
	p, err := e.findRunning(ctx, id)
	if err != nil {
		return none, err
	}
	name := strings.TrimPrefix(strings.ToUpper(cmp.Or(o.Signal, "KILL")), "SIG")
	switch name {
	case "KILL", "9":
		// Unlike a deleted pod, one that has passed its deadline keeps its log and exit code.
		return none, e.api.patch(ctx, pods, p.Metadata, nil, fields{"activeDeadlineSeconds": 1})
	case "STOP", "19":
		return none, Unsupported("the signal STOP")
	}
	// The shell is killed if the container exits, so it first shows that it has got this far.
	output, err := e.api.shell(ctx, p.Metadata.Name, `kill -s 0 1 && (trap : "$1") && echo valid && kill "-$1" 1`, name)
	if output != "" {
		return none, nil
	}
	return none, err
}

// ContainerStop sends TERM, and kills the container if it has not exited after the timeout.
func (e *Engine) ContainerStop(ctx context.Context, id string, o client.ContainerStopOptions) (none client.ContainerStopResult, _ error) {
	r, err := e.requestOf(ctx, id)
	if err != nil {
		return none, err
	}
	// If this fails, as in an image with no sh, the kill still sends the stop signal first.
	if _, err := e.ContainerKill(ctx, id, client.ContainerKillOptions{Signal: cmp.Or(r.Config.StopSignal, "TERM")}); err == nil && o.Timeout != nil {
		grace, cancel := context.WithTimeout(ctx, time.Duration(*o.Timeout)*time.Second)
		defer cancel()
		_, _ = e.AwaitExit(grace, id, container.WaitConditionNotRunning)() // the next steps find out
	}
	if _, err := e.ContainerKill(ctx, id, client.ContainerKillOptions{}); err != nil && !errdefs.IsConflict(err) {
		return none, err
	}
	_, err = e.AwaitExit(ctx, id, container.WaitConditionNotRunning)()
	return none, err
}

// ContainerRestart is refused, because a pod's container would lose its files.
func (e *Engine) ContainerRestart(context.Context, string, client.ContainerRestartOptions) (client.ContainerRestartResult, error) {
	return client.ContainerRestartResult{}, Unsupported("Restart")
}

// ContainerPause is refused.
func (e *Engine) ContainerPause(context.Context, string, client.ContainerPauseOptions) (client.ContainerPauseResult, error) {
	return client.ContainerPauseResult{}, Unsupported("Pause")
}

// removalPatience bounds the wait for a deleted pod's container to stop. Its node may be unreachable.
const removalPatience = 10 * time.Second

// ContainerRemove deletes a container's pod, and waits until the container has stopped.
func (e *Engine) ContainerRemove(ctx context.Context, id string, o client.ContainerRemoveOptions) (none client.ContainerRemoveResult, _ error) {
	if d := e.draft(id); d != nil {
		d.submit()
		return none, e.removeSample(ctx, d)
	}
	p, err := e.deletePod(ctx, id, o.Force)
	if err != nil || !p.running() {
		return none, err
	}
	waiting, cancel := context.WithTimeout(ctx, removalPatience)
	defer cancel()
	_ = e.api.watchPod(waiting, byID(p.record().ID), func(p *pod) (bool, error) { return p == nil || !p.running(), nil }) // it is deleted in any case
	return none, nil
}

// deletePod deletes a container's pod and any Job that is only for it. It returns the pod as it was.
func (e *Engine) deletePod(ctx context.Context, id string, force bool) (*pod, error) {
	p, err := e.find(ctx, id)
	if j, created := e.jobs.Load(shortID(id)); created && errdefs.IsNotFound(err) {
		return nil, errors.Join(err, e.api.delete(ctx, jobs, j.(metadata)))
	} else if err != nil {
		return nil, err
	} else if !force && p.running() {
		return nil, errdefs.ErrConflict.WithMessage("the container " + shortID(id) + " is running")
	}
	_, shared := p.sharedJob()
	for _, owner := range p.Metadata.OwnerReferences {
		if owner.Kind == "Job" && (shared || owner.UID == p.Metadata.Annotations[keeperAnnotation]) {
			if err := e.api.delete(ctx, jobs, metadata{Name: owner.Name, UID: owner.UID}); err != nil {
				return nil, err
			}
		}
	}
	e.requests.Delete(id)
	e.forgetPeers(id)
	return p, e.api.delete(ctx, pods, p.Metadata)
}
