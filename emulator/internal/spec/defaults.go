package spec

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// Merge fills c from its image's defaults, which it leaves unchanged.
func Merge(c, image *container.Config) error {
	if c.WorkingDir != "" {
		c.WorkingDir = path.Clean(c.WorkingDir)
	}
	c.User = cmp.Or(c.User, image.User)
	c.WorkingDir = cmp.Or(c.WorkingDir, image.WorkingDir)
	c.StopSignal = cmp.Or(c.StopSignal, image.StopSignal)
	c.ExposedPorts = union(c.ExposedPorts, image.ExposedPorts)
	c.Volumes = union(c.Volumes, image.Volumes)
	if c.Labels = union(c.Labels, image.Labels); c.Labels == nil {
		c.Labels = map[string]string{}
	}
	given := make(map[string]bool, len(c.Env))
	for _, entry := range c.Env {
		given[envKey(entry)] = true
	}
	for _, entry := range image.Env {
		if !given[envKey(entry)] {
			c.Env = append(c.Env, entry)
		}
	}
	if len(c.Entrypoint) == 0 && len(c.Cmd) == 0 {
		c.Cmd = image.Cmd
	}
	if c.Entrypoint == nil {
		c.Entrypoint = image.Entrypoint
	}
	if slices.Equal(c.Entrypoint, []string{""}) {
		c.Entrypoint = nil
	}
	if h, from := c.Healthcheck, image.Healthcheck; h == nil {
		c.Healthcheck = from
	} else if from != nil {
		if len(h.Test) == 0 {
			h.Test = from.Test
		}
		h.Interval, h.Timeout = cmp.Or(h.Interval, from.Interval), cmp.Or(h.Timeout, from.Timeout)
		h.StartPeriod, h.StartInterval = cmp.Or(h.StartPeriod, from.StartPeriod), cmp.Or(h.StartInterval, from.StartInterval)
		h.Retries = cmp.Or(h.Retries, from.Retries)
	}
	if len(c.Entrypoint)+len(c.Cmd) == 0 {
		return refusal.Invalid("no command specified")
	}
	return nil
}

// union prefers the values of own.
func union[K comparable, V any](own, inherited map[K]V) map[K]V {
	if len(own)+len(inherited) == 0 {
		return nil
	} else if len(inherited) == 0 {
		return own
	}
	all := maps.Clone(inherited)
	maps.Copy(all, own)
	return all
}

func envKey(entry string) string {
	key, _, _ := strings.Cut(entry, "=")
	return key
}

// Environment returns a process's variables: each layer replaces the values
// of those before it, and an entry with no "=" removes its variable.
func Environment(layers ...[]string) []string {
	var env []string
	index := map[string]int{}
	for _, entry := range slices.Concat(layers...) {
		if i, ok := index[envKey(entry)]; ok {
			env[i] = entry
		} else {
			index[envKey(entry)] = len(env)
			env = append(env, entry)
		}
	}
	return slices.DeleteFunc(env, func(entry string) bool { return !strings.Contains(entry, "=") })
}

// DefaultHost fills in what the engine adds to a host configuration.
func DefaultHost(h *container.HostConfig) {
	if h.NetworkMode == "" || h.NetworkMode.IsDefault() {
		h.NetworkMode = network.NetworkBridge
	}
	h.RestartPolicy.Name = cmp.Or(h.RestartPolicy.Name, container.RestartPolicyDisabled)
	h.LogConfig.Type = cmp.Or(h.LogConfig.Type, "json-file")
	if h.LogConfig.Config == nil {
		h.LogConfig.Config = map[string]string{}
	}
	h.ShmSize = cmp.Or(h.ShmSize, 64<<20)
	h.IpcMode = cmp.Or(h.IpcMode, container.IPCModePrivate)
	h.CgroupnsMode = cmp.Or(h.CgroupnsMode, container.CgroupnsModePrivate)
	h.Runtime = cmp.Or(h.Runtime, "runc")
	if h.Memory > 0 && h.MemorySwap == 0 {
		h.MemorySwap = 2 * h.Memory
	}
	if h.PidsLimit != nil && *h.PidsLimit <= 0 {
		h.PidsLimit = nil
	}
	if h.MemorySwappiness != nil && *h.MemorySwappiness == -1 {
		h.MemorySwappiness = nil
	}
	if h.OomKillDisable == nil {
		h.OomKillDisable = new(false)
	}
	if h.PortBindings == nil {
		h.PortBindings = network.PortMap{}
	}
	for port, bindings := range h.PortBindings {
		if len(bindings) == 0 {
			h.PortBindings[port] = []network.PortBinding{{}}
		}
	}
}

// Getenv returns the value of a variable in a list of "KEY=value" entries, or "".
func Getenv(env []string, key string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			return value
		}
	}
	return ""
}
