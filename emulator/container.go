package emulator

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// containerRecord is a container. Checkpoints share what its fields point to,
// so a change replaces a map, slice or pointer and never edits one.
type containerRecord struct {
	ID       string                   `json:"id"`
	Name     string                   `json:"name"`
	Status   container.ContainerState `json:"status"`
	ExitCode int                      `json:"exitCode"`
	ImageID  string                   `json:"imageId"`
	Program  string                   `json:"program,omitempty"` // empty if scripted

	Created    time.Time `json:"created"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	Error      string    `json:"error,omitempty"` // why the last start failed

	// Exits counts the runs that have ended. A request that waits for an exit waits
	// for this to rise.
	Exits        int           `json:"exits,omitempty"`
	RestartCount int           `json:"restartCount,omitempty"`
	Backoff      time.Duration `json:"backoff,omitempty"`

	// What clients have requested during this run. It takes effect when the
	// container exits.
	Request       *TerminationRequest `json:"termination,omitempty"`
	StopAsked     bool                `json:"stopAsked,omitempty"` // overrules the restart policy
	RestartAsked  bool                `json:"restartAsked,omitempty"`
	RemovalAsked  bool                `json:"removalPending,omitempty"`
	RemoveVolumes bool                `json:"removeVolumes,omitempty"`
	StdinClosed   bool                `json:"stdinClosed,omitempty"`

	Config    *container.Config     `json:"config"`
	Host      *container.HostConfig `json:"hostConfig"`
	Mounts    []spec.Mount          `json:"mounts,omitempty"`
	Endpoints []endpoint            `json:"endpoints,omitempty"`
	Ports     network.PortMap       `json:"ports,omitempty"`
	Health    *container.Health     `json:"health,omitempty"`

	// The sizes that Seed gave. The size of the container's files is added to them.
	SizeRw     int64 `json:"sizeRw,omitempty"`
	SizeRootFs int64 `json:"sizeRootFs,omitempty"`
}

var (
	containers       = service.NewCollection[containerRecord]("docker-containers")
	containersByName = containers.Index(func(c containerRecord) []string { return []string{c.Name} })
	// containersByVolume finds the containers that mount a volume, by the volume's
	// name.
	containersByVolume = containers.Index(func(c containerRecord) (names []string) {
		for _, m := range c.Mounts {
			if m.Name != "" {
				names = append(names, m.Name)
			}
		}
		slices.Sort(names)
		return slices.Compact(names)
	})
)

// UnmarshalJSON refuses a record that lacks a field which every operation
// needs. Such a record can come from a snapshot or from the admin routes.
func (c *containerRecord) UnmarshalJSON(data []byte) error {
	type plain containerRecord
	if err := json.Unmarshal(data, (*plain)(c)); err != nil {
		return err
	}
	if c.ID == "" || c.Config == nil || c.Host == nil {
		return errors.New("a container needs an id, a config and a hostConfig")
	}
	return container.ValidateContainerState(c.Status)
}

func (c containerRecord) save(tx *service.Tx) { containers.Put(tx, c.ID, c) }

func (c containerRecord) scripted() bool { return c.Program == "" }

func (c containerRecord) running() bool {
	return c.Status == container.StateRunning || c.Status == container.StatePaused || c.Status == container.StateRestarting
}

// up is like running, but false for a container that is waiting for its restart policy.
func (c containerRecord) up() bool { return c.running() && c.Status != container.StateRestarting }

// deadOrRemoving reports whether the container is dead or is being removed.
func (c containerRecord) deadOrRemoving() bool {
	return c.Status == container.StateDead || c.Status == container.StateRemoving
}

func (c containerRecord) command() []string { return slices.Concat(c.Config.Entrypoint, c.Config.Cmd) }

func errNoContainer(ref string) error { return refusal.NotFound("No such container: %s", ref) }

func errNotRunning(c containerRecord) error {
	return refusal.Conflict("container %s is not running", c.ID)
}

func errRestarting(c containerRecord) error {
	return refusal.Conflict("Container %s is restarting, wait until the container is running", c.ID)
}

// findContainer looks for a full id, then a name, then a unique prefix of an id.
func findContainer(tx *service.Tx, ref string) (found containerRecord, err error) {
	if ref == "" {
		return found, refusal.Invalid("invalid name or ID supplied: %q", ref)
	}
	if c, ok := findContainerExactly(tx, ref); ok {
		return c, nil
	}
	return findContainerByPrefix(tx, ref)
}

func findContainerExactly(tx *service.Tx, ref string) (containerRecord, bool) {
	if c, ok := containers.Get(tx, ref); ok {
		return c, true
	}
	return containersByName.Get(tx, strings.TrimPrefix(ref, "/"))
}

func findContainerByPrefix(tx *service.Tx, prefix string) (found containerRecord, err error) {
	for _, c := range containers.Prefix(tx, prefix) {
		if found.ID != "" {
			return containerRecord{}, refusal.Invalid("multiple IDs found with provided prefix: %s", prefix)
		}
		found = c
	}
	if found.ID == "" {
		return found, errNoContainer(prefix)
	}
	return found, nil
}

// requestedContainer finds the container in a request's path, and notes it in the journal.
func requestedContainer(call *service.Call, tx *service.Tx) (containerRecord, error) {
	c, err := findContainer(tx, call.Param("id"))
	if err == nil {
		call.Annotate("containerId", c.ID)
	}
	return c, err
}

// changeContainer applies change to the container in a request's path, and answers 204.
func changeContainer(call *service.Call, change func(*service.Tx, containerRecord) error) error {
	return mutateAndReplyStatus(call, http.StatusNoContent, func(tx *service.Tx) error {
		c, err := requestedContainer(call, tx)
		if err != nil {
			return err
		}
		return change(tx, c)
	})
}

// checkName returns name without its leading slash, if a container may take it.
func checkName(tx *service.Tx, name string) (string, error) {
	bare := strings.TrimPrefix(name, "/")
	if !spec.ValidName(bare) {
		return "", refusal.Invalid("Invalid container name (%s), only %s are allowed", name, spec.NameCharacters)
	}
	if holder, ok := containersByName.Get(tx, bare); ok {
		return "", refusal.Conflict("Conflict. The container name %q is already in use by container %q. "+
			"You have to remove (or rename) that container to be able to reuse that name.", "/"+bare, holder.ID)
	}
	return bare, nil
}
