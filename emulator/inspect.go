package emulator

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/api/types/storage"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const storageDriver = "overlay2"

func inspectContainer(call *service.Call) error {
	tx := call.View()
	c, err := requestedContainer(call, tx)
	if err != nil {
		return err
	}
	view := c.inspection(tx)
	if boolParam(call, "size") {
		written, total := c.sizes(tx)
		view.SizeRw, view.SizeRootFs = &written, &total
	}
	if apiBefore(call, "1.45") {
		for name, e := range view.NetworkSettings.Networks {
			if spec.UserDefined(name) {
				e.Aliases = unique(slices.Concat(e.Aliases, []string{shortID(c.ID), c.Config.Hostname}))
			}
		}
	}
	if apiBefore(call, "1.52") {
		return call.JSON(http.StatusOK, c.legacyInspection(view))
	}
	return call.JSON(http.StatusOK, view)
}

func (c containerRecord) inspection(tx *service.Tx) container.InspectResponse {
	view := container.InspectResponse{
		ID: c.ID, Name: "/" + c.Name, Created: c.Created.Format(time.RFC3339Nano), Args: []string{},
		Image: c.ImageID, RestartCount: c.RestartCount, Driver: storageDriver, Platform: "linux",
		Config: c.Config, HostConfig: c.Host, Mounts: c.mountPoints(),
		GraphDriver: &storage.DriverData{Name: storageDriver, Data: map[string]string{}},
		State: &container.State{
			Status: c.Status, Running: c.running(), Paused: c.Status == container.StatePaused,
			Restarting: c.Status == container.StateRestarting, Dead: c.Status == container.StateDead,
			ExitCode: c.ExitCode, Error: c.Error, Health: c.Health,
			StartedAt: c.StartedAt.Format(time.RFC3339Nano), FinishedAt: c.FinishedAt.Format(time.RFC3339Nano),
		},
		NetworkSettings: &container.NetworkSettings{Ports: c.Ports, Networks: c.networks()},
	}
	if command := c.command(); len(command) > 0 {
		view.Path, view.Args = command[0], command[1:]
	}
	if c.Ports == nil {
		view.NetworkSettings.Ports = network.PortMap{}
	}
	for id := range unfinishedExecs.All(tx, c.ID) {
		view.ExecIDs = append(view.ExecIDs, id)
	}
	return view
}

// legacyInspection is a container's inspection before API 1.52. It repeats the
// endpoint on the default bridge in NetworkSettings, and a chosen MAC address in Config.
type legacyInspection struct {
	container.InspectResponse
	Config struct {
		*container.Config
		MacAddress network.HardwareAddr `json:",omitempty"`
	}
	NetworkSettings struct {
		*container.NetworkSettings
		Bridge, EndpointID                                 string
		Gateway, IPAddress, IPv6Gateway, GlobalIPv6Address netip.Addr
		IPPrefixLen, GlobalIPv6PrefixLen                   int
		MacAddress                                         network.HardwareAddr
	}
}

func (c containerRecord) legacyInspection(view container.InspectResponse) legacyInspection {
	legacy := legacyInspection{InspectResponse: view}
	legacy.Config.Config = view.Config
	for _, e := range c.Endpoints {
		if e.ChosenMAC && e.Network == string(c.Host.NetworkMode) {
			legacy.Config.MacAddress = e.MacAddress
		}
	}
	s := &legacy.NetworkSettings
	s.NetworkSettings = view.NetworkSettings
	if e := s.Networks[network.NetworkBridge]; e != nil {
		s.EndpointID, s.Gateway, s.IPAddress, s.IPPrefixLen, s.MacAddress = e.EndpointID, e.Gateway, e.IPAddress, e.IPPrefixLen, e.MacAddress
	}
	return legacy
}

func (c containerRecord) mountPoints() []container.MountPoint {
	points := make([]container.MountPoint, len(c.Mounts))
	for i, m := range c.Mounts {
		if points[i] = m.MountPoint; m.Type == mount.TypeVolume {
			points[i].Source = volumePath(m.Name)
		}
	}
	return points
}

func (c containerRecord) summary(tx *service.Tx) container.Summary {
	command := c.command()
	for i, word := range command {
		if i > 0 && strings.Contains(word, " ") {
			command[i] = "'" + word + "'"
		}
	}
	s := container.Summary{
		ID: c.ID, Names: []string{"/" + c.Name}, Image: c.Config.Image, ImageID: c.ImageID,
		Command: strings.Join(command, " "), Created: c.Created.Unix(), Ports: c.portSummaries(),
		Labels: c.Config.Labels, State: c.Status, Status: c.statusText(tx.Now()), Mounts: c.mountPoints(),
		NetworkSettings: &container.NetworkSettingsSummary{Networks: c.networks()},
		Health:          &container.HealthSummary{Status: c.healthStatus()},
	}
	s.HostConfig.NetworkMode, s.HostConfig.Annotations = string(c.Host.NetworkMode), c.Host.Annotations
	if c.Health != nil {
		s.Health.FailingStreak = c.Health.FailingStreak
	}
	for _, e := range s.NetworkSettings.Networks {
		e.Aliases, e.DNSNames, e.Links = nil, nil, nil
	}
	if image, err := findImage(tx, s.Image); err != nil || image.ID != c.ImageID {
		s.Image = c.ImageID // the name is gone, or now belongs to another image
	}
	return s
}

func (c containerRecord) statusText(now time.Time) string {
	up, down := units.HumanDuration(now.Sub(c.StartedAt)), units.HumanDuration(now.Sub(c.FinishedAt))
	switch c.Status {
	case container.StateRunning:
		switch health := c.healthStatus(); health {
		case container.NoHealthcheck:
			return "Up " + up
		case container.Starting:
			return "Up " + up + " (health: starting)"
		default:
			return fmt.Sprintf("Up %s (%s)", up, health)
		}
	case container.StatePaused:
		return "Up " + up + " (Paused)"
	case container.StateRestarting:
		return fmt.Sprintf("Restarting (%d) %s ago", c.ExitCode, down)
	case container.StateExited:
		return fmt.Sprintf("Exited (%d) %s ago", c.ExitCode, down)
	case container.StateRemoving:
		return "Removal In Progress"
	case container.StateDead:
		return "Dead"
	}
	return "Created"
}
