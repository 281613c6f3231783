// Package spec holds the engine's rules for a container's configuration: what
// it refuses, in which order and with which messages, and the defaults that it
// fills in.
package spec

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/signals"
)

// CPUs is the number of processors that the engine claims to have.
const CPUs = 64

const minMemory = 6 << 20

// rule returns a 400 with the message if broken is true. Rules are listed in a
// [cmp.Or] in the order that the engine checks them, so the first broken one is
// reported.
func rule(broken bool, message string, args ...any) error {
	if !broken {
		return nil
	}
	return refusal.Invalid(message, args...)
}

// Validate checks all that can be checked without the engine's state.
func Validate(c *container.Config, h *container.HostConfig) error {
	return cmp.Or(validateSharing(c, h), validateMountOptions(h), ValidateConfig(c), validateHost(h), validateResources(&h.Resources, false), validateModes(h))
}

func validateSharing(c *container.Config, h *container.HostConfig) error {
	joins := h.NetworkMode == "container" || h.NetworkMode.IsContainer()
	return cmp.Or(
		rule(joins && h.NetworkMode.ConnectedContainer() == "", "invalid network mode: invalid container format container:<name|id>"),
		rule(joins && c.Hostname != "", "conflicting options: hostname and the network mode"),
		rule(joins && len(h.Links) > 0, "conflicting options: container type network can't be used with links. This would result in undefined behavior"),
		rule(joins && len(h.DNS) > 0, "conflicting options: dns and the network mode"),
		rule(joins && len(h.ExtraHosts) > 0, "conflicting options: custom host-to-IP mapping and the network mode"),
		rule(joins && (len(h.PortBindings) > 0 || h.PublishAllPorts), "conflicting options: port publishing and the container type network mode"),
		rule(joins && len(c.ExposedPorts) > 0, "conflicting options: port exposing and the container type network mode"),
		rule(h.UTSMode.IsHost() && c.Hostname != "", "conflicting options: hostname and the UTS mode"),
		rule(h.NetworkMode == network.NetworkHost && len(h.Links) > 0, "conflicting options: host type networking can't be used with links. This would result in undefined behavior"),
		rule(!h.Isolation.IsDefault(), "invalid isolation (%s): linux only supports 'default'", h.Isolation),
		rule(h.IOMaximumBandwidth != 0, "invalid option: QoS maximum bandwidth configuration is not supported on linux"),
		rule(h.IOMaximumIOps != 0, "invalid option: QoS maximum IOPs configuration is not supported on linux"),
		rule(h.CPUShares < 0, "invalid CPU shares (%d): value must be a positive integer", h.CPUShares),
	)
}

// ValidateConfig checks the part of a configuration that an image can have too.
func ValidateConfig(c *container.Config) error {
	if c.WorkingDir != "" && !path.IsAbs(c.WorkingDir) {
		return refusal.Invalid("the working directory '%s' is invalid, it needs to be an absolute path", c.WorkingDir)
	}
	if c.StopSignal != "" {
		if _, err := signals.Parse(c.StopSignal); err != nil {
			return err
		}
	}
	for _, entry := range c.Env {
		if entry == "" || entry[0] == '=' {
			return refusal.Invalid("invalid environment variable: %s", entry)
		}
	}
	h := c.Healthcheck
	if h == nil {
		return nil
	}
	short := func(name string, d time.Duration) error {
		return rule(d != 0 && d < container.MinimumDuration, "%s in Healthcheck cannot be less than %s", name, container.MinimumDuration)
	}
	return cmp.Or(short("Interval", h.Interval), short("Timeout", h.Timeout),
		rule(h.Retries < 0, "Retries in Healthcheck cannot be negative"),
		short("StartPeriod", h.StartPeriod), short("StartInterval", h.StartInterval))
}

func validateHost(h *container.HostConfig) error {
	if h.AutoRemove && !h.RestartPolicy.IsNone() {
		return refusal.Invalid("can't create 'AutoRemove' container with restart policy")
	}
	for _, m := range h.Mounts {
		if err := validateMount(m); err != nil {
			return err
		}
	}
	for _, entry := range h.ExtraHosts {
		name, ip, ok := strings.Cut(entry, ":")
		if !ok || name == "" {
			return refusal.Invalid("bad format for add-host: %q", entry)
		}
		if _, err := netip.ParseAddr(strings.TrimSpace(ip)); err != nil && ip != "host-gateway" {
			return refusal.Invalid("invalid IP address in add-host: %q", ip)
		}
	}
	for _, port := range SortedPorts(h.PortBindings) {
		if !port.IsValid() {
			return refusal.Invalid("invalid port specification: %q", port.String())
		}
		for _, b := range h.PortBindings[port] {
			if _, _, err := HostPorts(b); err != nil {
				return err
			}
		}
	}
	if err := container.ValidateRestartPolicy(h.RestartPolicy); err != nil {
		return refusal.Invalid("%v", err)
	}
	_, unnamed := h.Annotations[""]
	return cmp.Or(validateCapabilities("CapAdd", h.CapAdd), validateCapabilities("CapDrop", h.CapDrop),
		rule(unnamed, "invalid Annotations: the empty string is not permitted as an annotation key"))
}

// SortedPorts returns the keys of ports by number, then protocol.
func SortedPorts[V any](ports map[network.Port]V) []network.Port {
	if len(ports) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(ports), func(a, b network.Port) int {
		return cmp.Or(cmp.Compare(a.Num(), b.Num()), cmp.Compare(a.Proto(), b.Proto()))
	})
}

// HostPorts returns the range that a binding asks for; zero means any port.
func HostPorts(b network.PortBinding) (first, last uint16, err error) {
	if b.HostPort == "" {
		return 0, 0, nil
	}
	ports, err := network.ParsePortRange(b.HostPort)
	if err != nil {
		return 0, 0, refusal.Invalid("invalid port specification: %q", b.HostPort)
	}
	return ports.Start(), ports.End(), nil
}

var capabilities = strings.Fields(`AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN
	DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD
	NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT
	SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM`)

func validateCapabilities(field string, names []string) error {
	for _, name := range names {
		name = strings.ToUpper(name)
		if bare := strings.TrimPrefix(name, "CAP_"); name != "ALL" && !slices.Contains(capabilities, bare) {
			return refusal.Invalid("invalid %s: unknown capability: %q", field, "CAP_"+bare)
		}
	}
	return nil
}

func validateResources(r *container.Resources, update bool) error {
	var swappiness int64
	if r.MemorySwappiness != nil && *r.MemorySwappiness != -1 {
		swappiness = *r.MemorySwappiness
	}
	return cmp.Or(
		rule(r.Memory != 0 && r.Memory < minMemory, "Minimum memory limit allowed is 6MB"),
		rule(r.Memory > 0 && r.MemorySwap > 0 && r.MemorySwap < r.Memory, "Minimum memoryswap limit should be larger than memory limit, see usage"),
		rule(r.Memory == 0 && r.MemorySwap > 0 && !update, "You should always set the Memory limit when using Memoryswap limit, see usage"),
		rule(swappiness < 0 || swappiness > 100, "Invalid value: %v, valid memory swappiness range is 0-100", swappiness),
		rule(r.MemoryReservation > 0 && r.MemoryReservation < minMemory, "Minimum memory reservation allowed is 6MB"),
		rule(r.Memory > 0 && r.Memory < r.MemoryReservation, "Minimum memory limit can not be less than memory reservation limit, see usage"),
		rule(r.NanoCPUs > 0 && r.CPUPeriod > 0, "Conflicting options: Nano CPUs and CPU Period cannot both be set"),
		rule(r.NanoCPUs > 0 && r.CPUQuota > 0, "Conflicting options: Nano CPUs and CPU Quota cannot both be set"),
		rule(r.NanoCPUs < 0 || r.NanoCPUs > CPUs*1e9, "range of CPUs is from 0.01 to %[1]d.00, as there are only %[1]d CPUs available", CPUs),
		rule(r.CPUPeriod != 0 && (r.CPUPeriod < 1e3 || r.CPUPeriod > 1e6), "CPU cfs period can not be less than 1ms (i.e. 1000) or larger than 1s (i.e. 1000000)"),
		rule(r.CPUQuota > 0 && r.CPUQuota < 1e3, "CPU cfs quota can not be less than 1ms (i.e. 1000)"),
		validateCpuset(r.CpusetCpus, "cpus", "CPUs", CPUs-1),
		validateCpuset(r.CpusetMems, "mems", "memory nodes", 0),
		rule(r.BlkioWeight > 0 && (r.BlkioWeight < 10 || r.BlkioWeight > 1000), "Range of blkio weight is from 10 to 1000"),
	)
}

// validateCpuset checks a list such as "0-3,7", whose numbers go up to highest.
func validateCpuset(list, field, plural string, highest uint64) error {
	if list == "" {
		return nil
	}
	var top uint64
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err := strconv.ParseUint(from, 10, 31)
		last, lastErr := strconv.ParseUint(to, 10, 31)
		if err != nil || lastErr != nil || last < first {
			return refusal.Invalid("Invalid value %s for cpuset %s: invalid format: %[1]s", list, field)
		}
		top = max(top, last)
	}
	available := strings.TrimSuffix(fmt.Sprint("0-", highest), "-0")
	return rule(top > highest, "Requested %s are not available - requested %s, available: %s", plural, list, available)
}

// knownRuntime accepts runc, and any name of a containerd shim, such as io.containerd.runsc.v1.
func knownRuntime(name string) bool {
	return name == "" || name == "runc" || strings.Index(name, ".") > 0 && !strings.Contains(name, "/")
}

func validateModes(h *container.HostConfig) error {
	return cmp.Or(
		rule(!h.IpcMode.Valid(), "invalid IPC mode: %v", h.IpcMode),
		rule(!h.PidMode.Valid(), "invalid PID mode: %v", h.PidMode),
		rule(h.ShmSize < 0, "SHM size can not be less than 0"),
		rule(!h.UTSMode.Valid(), "invalid UTS mode: %v", h.UTSMode),
		rule(h.OomScoreAdj < -1000 || h.OomScoreAdj > 1000, "Invalid value %d, range for oom score adj is [-1000, 1000]", h.OomScoreAdj),
		rule(!knownRuntime(h.Runtime), "unknown or invalid runtime name: %s", h.Runtime),
		validateTmpfs(h.Tmpfs),
		rule(!h.CgroupnsMode.Valid(), "invalid cgroup namespace mode: %v", h.CgroupnsMode),
	)
}

// NameCharacters is how the engine describes a container's or a volume's name.
const NameCharacters = "[a-zA-Z0-9][a-zA-Z0-9_.-]"

// ValidName reports whether name has two or more of [NameCharacters].
func ValidName(name string) bool {
	for i, c := range []byte(name) {
		alphanumeric := c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
		if !alphanumeric && (i == 0 || c != '_' && c != '.' && c != '-') {
			return false
		}
	}
	return len(name) > 1
}

// Warnings returns what the engine says about a configuration that it accepts.
func Warnings(h *container.HostConfig, before func(version string) bool) []string {
	warnings := []string{}
	if h.NetworkMode == network.NetworkHost && len(h.PortBindings) > 0 {
		warnings = append(warnings, "Published ports are discarded when using host network mode")
	}
	ownDriver := func(m mount.Mount) bool {
		return m.VolumeOptions != nil && m.VolumeOptions.DriverConfig != nil && m.VolumeOptions.DriverConfig.Name != ""
	}
	if h.VolumeDriver != "" && !before("1.48") && slices.ContainsFunc(h.Mounts, func(m mount.Mount) bool { return m.Type == mount.TypeVolume && !ownDriver(m) }) {
		warnings = append(warnings, "WARNING: the container-wide volume-driver configuration is ignored for volumes specified via 'mount'. "+
			"Use '--mount type=volume,volume-driver=...' instead")
	}
	var empty []string
	for _, port := range SortedPorts(h.PortBindings) {
		if len(h.PortBindings[port]) == 0 {
			empty = append(empty, port.String())
		}
	}
	if len(empty) > 0 && !before("1.52") {
		warnings = append(warnings, fmt.Sprintf("Following container port(s) have an empty list of port-bindings: %s. Starting with API 1.53, such bindings will be discarded.", strings.Join(empty, ", ")))
	}
	return warnings
}
