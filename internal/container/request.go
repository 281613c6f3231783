package container

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

// minMemory is the lowest limit that the engine accepts.
const minMemory = 6 << 20

// request is a checked Options, in the engine's terms.
type request struct {
	container.CreateRequest
	name     string
	platform *ocispec.Platform
	secrets  []string       // KEY=value
	proxies  []string       // the secrets that name a proxy, without the user and password
	ports    []network.Port // the main one first
	files    []File
}

// Resources are a container's limits. Zero is no limit.
type Resources struct {
	Memory int64
	CPUs   float64
}

// DefaultResources returns the limits of a container whose options give none.
func DefaultResources(e *engine.Engine) Resources {
	var d Resources
	// A rootless engine may have no control groups to limit with.
	if info := e.Info(); info.CgroupDriver != "none" {
		if info.MemoryLimit {
			d.Memory = 1 << 30
		}
		if info.CPUCfsQuota {
			d.CPUs = 1
		}
	}
	return d
}

// newRequest checks o and converts it. Its ports are published on the address publish.
func newRequest(o Options, defaults Resources, publish netip.Addr) (*request, error) {
	r := &request{name: strings.TrimPrefix(o.Name, "/"), files: o.Files}
	r.Config = &container.Config{
		Image: o.Image, Cmd: slices.Clone(o.Command), Entrypoint: slices.Clone(o.Entrypoint),
		Hostname: o.Hostname, User: o.User, WorkingDir: o.WorkDir, Labels: map[string]string{},
	}
	maps.Copy(r.Labels, o.Labels)
	r.HostConfig = &container.HostConfig{Tmpfs: maps.Clone(o.Tmpfs)}
	r.NetworkingConfig = &network.NetworkingConfig{}
	if o.IPCHost {
		r.HostConfig.IpcMode = container.IPCModeHost
	}
	var err error
	r.platform, err = engine.Platform(o.Platform)
	err = errors.Join(
		checkImage(o.Image), err, r.setEnv(o), r.setResources(o, defaults),
		r.setMounts(o), r.setNetworks(o.Networks), r.setPorts(o, publish), checkFiles(o.Files),
	)
	if o.ReadyTimeout < 0 {
		err = errors.Join(err, fmt.Errorf("Options.ReadyTimeout is negative (%v)", o.ReadyTimeout))
	}
	if err != nil {
		return nil, err
	}
	if o.Edit != nil {
		o.Edit(&r.CreateRequest)
		if r.Config == nil || r.HostConfig == nil {
			return nil, errors.New("Options.Edit removed the request's Config or HostConfig")
		}
	}
	return r, nil
}

// setOwner adds the labels of a run or of a shared server. It drops any of the user's
// labels that would claim another owner.
func (r *request) setOwner(labels map[string]string) {
	for key, value := range r.Labels {
		if key != label.Run && key != label.Shared && key != label.Config && key != label.Format {
			labels[key] = value
		}
	}
	r.Labels = labels
}

func checkImage(image string) error {
	if image == "" {
		return errors.New("Options.Image is required")
	}
	if _, err := reference.ParseAnyReference(image); err != nil {
		return fmt.Errorf("Options.Image %q: %w", image, err)
	}
	return nil
}

func (r *request) setEnv(o Options) (err error) {
	if r.Env, err = environment("Options.Env", o.Env); err != nil {
		return err
	}
	for key := range o.Secrets {
		if _, both := o.Env[key]; both {
			return fmt.Errorf("%s is in both Options.Env and Options.Secrets", key)
		}
	}
	r.secrets, err = environment("Options.Secrets", o.Secrets)
	return err
}

func environment(field string, variables map[string]string) ([]string, error) {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(variables)) {
		if key == "" || strings.ContainsAny(key, "=\x00") {
			return nil, fmt.Errorf("%s: %q cannot be a variable's name", field, key)
		}
		if strings.ContainsRune(variables[key], 0) {
			return nil, fmt.Errorf("%s: the value of %s has a NUL byte", field, key)
		}
		pairs = append(pairs, key+"="+variables[key])
	}
	return pairs, nil
}

func (r *request) setResources(o Options, defaults Resources) error {
	switch {
	case o.Memory != 0 && o.Memory != Unlimited && o.Memory < minMemory:
		return fmt.Errorf("Options.Memory is %d bytes: give at least 6 MiB (6<<20), or docker.Unlimited", o.Memory)
	case o.CPUs != 0 && o.CPUs != Unlimited && (o.CPUs < 0.01 || o.CPUs > 1<<16 || math.IsNaN(o.CPUs)):
		return fmt.Errorf("Options.CPUs is %v: give a number of CPUs from 0.01, or docker.Unlimited", o.CPUs)
	case o.Swappiness != nil && (*o.Swappiness < 0 || *o.Swappiness > 100):
		return fmt.Errorf("Options.Swappiness is %d: give 0 to 100", *o.Swappiness)
	case o.Swappiness != nil:
		r.HostConfig.MemorySwappiness = new(int64(*o.Swappiness))
	}
	r.HostConfig.Memory = max(cmp.Or(o.Memory, defaults.Memory), 0)
	r.HostConfig.NanoCPUs = int64(math.Round(max(cmp.Or(o.CPUs, defaults.CPUs), 0) * 1e9))
	return nil
}

func (r *request) setMounts(o Options) error {
	for _, m := range o.Mounts {
		made := mount.Mount{Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
		switch {
		case m.Source == "":
			return fmt.Errorf("Options.Mounts: the mount at %q has no Source", m.Target)
		case !path.IsAbs(m.Target):
			return fmt.Errorf("Options.Mounts: the Target %q is not an absolute path", m.Target)
		case path.IsAbs(m.Source) || filepath.IsAbs(m.Source):
		case strings.HasPrefix(m.Source, "."):
			var err error
			if made.Source, err = filepath.Abs(m.Source); err != nil {
				return err
			}
		case strings.ContainsAny(m.Source, `/\`):
			return fmt.Errorf("Options.Mounts: the Source %q is not a volume's name; as a path, write it ./%[1]s", m.Source)
		default:
			made.Type = mount.TypeVolume
		}
		r.HostConfig.Mounts = append(r.HostConfig.Mounts, made)
	}
	slices.SortStableFunc(r.HostConfig.Mounts, func(a, b mount.Mount) int { return cmp.Compare(a.Target, b.Target) })
	for target := range o.Tmpfs {
		if !path.IsAbs(target) {
			return fmt.Errorf("Options.Tmpfs: %q is not an absolute path", target)
		}
	}
	return nil
}

func (r *request) setNetworks(links []Link) error {
	endpoints := map[string]*network.EndpointSettings{}
	for _, link := range links {
		if link.Network == "" {
			return errors.New("Options.Networks: a Link has no Network")
		}
		if endpoints[link.Network] != nil {
			return fmt.Errorf("Options.Networks names %s twice", link.Network)
		}
		endpoints[link.Network] = &network.EndpointSettings{Aliases: slices.Sorted(slices.Values(link.Aliases))}
	}
	if len(links) > 0 {
		r.HostConfig.NetworkMode = container.NetworkMode(links[0].Network)
		r.NetworkingConfig.EndpointsConfig = endpoints
	}
	return nil
}

func (r *request) setPorts(o Options, publish netip.Addr) error {
	specs := o.Ports
	if o.Port != 0 {
		specs = append([]string{strconv.Itoa(o.Port)}, specs...)
	}
	if len(specs) == 0 {
		return nil
	}
	r.ExposedPorts, r.HostConfig.PortBindings = network.PortSet{}, network.PortMap{}
	for _, spec := range specs {
		port, err := parsePort(spec)
		if err != nil {
			return fmt.Errorf("Options.Port and Options.Ports: %w", err)
		}
		if !slices.Contains(r.ports, port) {
			r.ports = append(r.ports, port)
		}
		r.ExposedPorts[port] = struct{}{}
		r.HostConfig.PortBindings[port] = []network.PortBinding{{HostIP: publish}}
	}
	return nil
}

func parsePort(spec string) (network.Port, error) {
	port, err := network.ParsePort(spec)
	if err != nil || port.Num() == 0 || port.Proto() != network.TCP && port.Proto() != network.UDP {
		return port, fmt.Errorf(`%q is not a container's port, such as "9000" or "53/udp"`, spec)
	}
	return port, nil
}
