package kubernetes

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// The labels and annotations of our objects. They are a stored format.
const (
	// managerLabel is on every object of ours, with the value manager.
	managerLabel = "app.kubernetes.io/managed-by"
	manager      = "zukhruf"
	// idLabel holds a container's short id.
	idLabel = label.Prefix + "id"
	// nameLabel holds a hash of its name, which may be too long for a label.
	nameLabel = label.Prefix + "name"
	// recordAnnotation holds a [record], as JSON.
	recordAnnotation = label.Prefix + "v1.container"
	// keeperAnnotation is on a kept pod. It holds the UID of the lease that was made to keep it.
	keeperAnnotation = label.Prefix + "keeper"
	// startingAnnotation is on a shared server's pod until a process has seen it start.
	startingAnnotation = label.Prefix + "starting"
)

const (
	// mainContainer names the container in its pod.
	mainContainer = "main"
	shortIDLength = 12
	// killedCode is the exit code after SIGKILL.
	killedCode = 128 + 9
)

// record is what a pod says of its container. The rest of the request is in its Secret.
type record struct {
	ID     string            `json:"id"`
	Name   string            `json:"name"`
	Image  string            `json:"image"`
	Labels map[string]string `json:"labels"`
	// Networks has the names by which the container is known on each of its networks.
	Networks map[string][]string `json:"networks,omitempty"`
}

func (r record) encode() string {
	text, _ := json.Marshal(r) // strings always encode
	return string(text)
}

// record returns the zero value for a pod that is not a container's.
func (p *pod) record() (r record) {
	_ = json.Unmarshal([]byte(p.Metadata.Annotations[recordAnnotation]), &r)
	return r
}

func shortID(id string) string { return id[:min(len(id), shortIDLength)] }

// objectName names a container's Secret, and its pod unless that is a Job's.
func objectName(id string) string { return "zukhruf-" + shortID(id) }

func hashOf(name string) string { return fmt.Sprintf("%.10x", sha256.Sum256([]byte(name))) }

// byID returns the selector of a container's pod.
func byID(id string) string { return idLabel + "=" + shortID(id) }

// oldest returns nil if there is no pod.
func oldest(pods []*pod) *pod {
	if len(pods) == 0 {
		return nil
	}
	return slices.MinFunc(pods, func(a, b *pod) int {
		return cmp.Or(a.Metadata.CreationTimestamp.Compare(b.Metadata.CreationTimestamp), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
}

func (m metadata) deleted() bool { return !m.DeletionTimestamp.IsZero() }

// sharedJob returns the Job that runs the pod, if the pod is a shared server's.
func (p *pod) sharedJob() (metadata, bool) {
	if len(p.Metadata.OwnerReferences) == 0 || p.Metadata.GenerateName == "" {
		return metadata{}, false
	}
	owner := p.Metadata.OwnerReferences[0]
	return metadata{Name: owner.Name, UID: owner.UID}, owner.Kind == "Job"
}

// statusOf returns the zero value if the kubelet has not reported on that container yet.
func (p *pod) statusOf(name string) containerStatus {
	for _, s := range slices.Concat(p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses) {
		if s.Name == name {
			return s
		}
	}
	return containerStatus{}
}

// exit returns how the container ended, or nil if it has not.
func (p *pod) exit() *termination {
	if exit := p.statusOf(mainContainer).State.Terminated; exit != nil || p.Status.Phase != "Failed" {
		return exit
	}
	return &termination{ExitCode: killedCode}
}

func (p *pod) running() bool {
	return p.statusOf(mainContainer).State.Running != nil && p.exit() == nil
}

func (p *pod) state() container.ContainerState {
	switch _, starting := p.Metadata.Annotations[startingAnnotation]; {
	case p.exit() != nil:
		return container.StateExited
	case p.running() && !starting:
		return container.StateRunning
	}
	return container.StateCreated
}

// disruption returns why the cluster has ended the pod, as by an eviction, or "".
func (p *pod) disruption() string {
	if p.Status.Reason != "" && p.Status.Reason != "DeadlineExceeded" { // a deadline is how we stop a pod
		return p.Status.Reason + ": " + strings.TrimSpace(p.Status.Message)
	}
	for _, c := range p.Status.Conditions {
		if c.Type == "DisruptionTarget" && c.Status == "True" {
			return c.Reason + ": " + c.Message
		}
	}
	return ""
}

// pullFailures are the reasons for which a container waits when its image cannot be had.
var pullFailures = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"}

// errCannotRun is wrapped by the error for a command that is not in the image, or is not a program.
var errCannotRun = errors.New("the container's command cannot be run")

// failure returns why the container will never start, or nil.
func (s containerStatus) failure() error {
	switch waiting, exit := s.State.Waiting, s.State.Terminated; {
	case exit != nil && (exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun"):
		return fmt.Errorf("%w: %s", errCannotRun, exit.Message)
	case waiting.Reason == "CreateContainerError" || waiting.Reason == "RunContainerError":
		return fmt.Errorf("%w: %s", errCannotRun, waiting.Message)
	case strings.Contains(waiting.Message, "pull QPS exceeded"): // the kubelet's own limit, so it soon tries again
	case slices.Contains(pullFailures, waiting.Reason):
		return fmt.Errorf("the node cannot pull the image: %s: %s", waiting.Reason, waiting.Message)
	case waiting.Reason == "CreateContainerConfigError" && !strings.Contains(waiting.Message, "secret"): // a Secret comes just after its pod
		return fmt.Errorf("%s: %s", waiting.Reason, waiting.Message)
	}
	return nil
}

// started reports whether the container has started, though it may have exited since. The
// error says why it never will.
func (p *pod) started() (bool, error) {
	for _, s := range p.Status.InitContainerStatuses {
		err := s.failure()
		if exit := s.State.Terminated; err == nil && exit != nil && exit.ExitCode != 0 && p.disruption() == "" {
			err = fmt.Errorf("it exited with code %d: %s", exit.ExitCode, strings.TrimSpace(exit.Message))
		}
		if err != nil {
			return false, fmt.Errorf("the %s container that prepares the pod's files: %w", helperImage, err)
		}
	}
	main := p.statusOf(mainContainer)
	switch err := main.failure(); {
	case err != nil:
		return false, err
	case main.State.Running != nil:
		return p.Status.PodIP != "", nil
	case main.State.Terminated != nil && !main.State.Terminated.StartedAt.IsZero():
		return true, nil
	case p.exit() != nil:
		return false, fmt.Errorf("the cluster ended the pod before it started: %s", cmp.Or(p.disruption(), p.Status.Message, "it was deleted"))
	}
	return false, nil
}
