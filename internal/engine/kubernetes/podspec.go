package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
)

// helperImage prepares a pod's files and its /etc/hosts. Other pods do not need it.
const helperImage = "busybox:latest"

// mappedFields are the fields of a request that a pod has a counterpart for, or that mean
// nothing to it. A request that sets any other is refused.
var mappedFields = strings.Fields(`
	Image Cmd Entrypoint Env Labels Hostname User WorkingDir ExposedPorts Tty OpenStdin Healthcheck StopSignal
	AttachStdin AttachStdout AttachStderr
	NetworkMode PortBindings AutoRemove Tmpfs Mounts ShmSize Memory NanoCPUs IpcMode ExtraHosts
	CapAdd CapDrop Privileged ReadonlyRootfs`)

// checkRequest refuses, by name, whatever a pod cannot do.
func checkRequest(config *container.Config, host *container.HostConfig) error {
	var errs []error
	for _, part := range []any{*config, *host, host.Resources} {
		for field, value := range reflect.ValueOf(part).Fields() {
			if !field.Anonymous && !value.IsZero() && !slices.Contains(mappedFields, field.Name) {
				errs = append(errs, Unsupported("setting a container's "+field.Name))
			}
		}
	}
	for _, m := range host.Mounts {
		if m.Type != mount.TypeTmpfs {
			errs = append(errs, fmt.Errorf("%w; Options.Files copies files in", Unsupported("mounting "+m.Source+" at "+m.Target)))
		}
	}
	if mode := host.NetworkMode; mode == "host" || mode.IsNone() || mode.IsContainer() {
		errs = append(errs, Unsupported("the network mode "+string(mode)))
	}
	if host.IpcMode.IsContainer() {
		errs = append(errs, Unsupported("sharing another container's IPC namespace"))
	}
	return errors.Join(errs...)
}

// literal keeps the kubelet from expanding $(NAME) and $$ in a command's words.
func literal(words []string) (escaped []string) {
	for _, word := range words {
		escaped = append(escaped, strings.ReplaceAll(word, "$", "$$"))
	}
	return escaped
}

// newContainer pulls only an image that the node lacks, as Docker does.
func newContainer(name, image string, command ...string) podContainer {
	return podContainer{Name: name, Image: image, ImagePullPolicy: "IfNotPresent", Command: literal(command)}
}

// newPodSpec returns a pod that runs once, and gets neither a login to the cluster nor the
// variables of the namespace's Services, such as REDIS_PORT.
func newPodSpec(containers ...podContainer) podSpec {
	return podSpec{Containers: containers, RestartPolicy: "Never", TerminationGracePeriodSeconds: 1}
}

// resourcesOf returns a container's limits, where 0 is none. It requests only a small part of
// them. Otherwise the scheduler would reserve them in full, and a node would fit few fixtures.
func resourcesOf(memory, nanoCPUs int64) resources {
	const minMemoryRequest, milliCPURequest = 32 << 20, 25
	// A busy node divides its CPU time by the requests. A container with no limit, as a database
	// server is, may have many tests waiting for it.
	const unlimitedCPURequest = "100m"
	r := resources{Limits: map[string]string{}, Requests: map[string]string{"memory": fmt.Sprint(minMemoryRequest), "cpu": unlimitedCPURequest}}
	if memory > 0 {
		r.Limits["memory"], r.Requests["memory"] = fmt.Sprint(memory), fmt.Sprint(min(memory, max(memory/8, minMemoryRequest)))
	}
	if milli := nanoCPUs / 1e6; milli > 0 {
		r.Limits["cpu"], r.Requests["cpu"] = fmt.Sprint(milli, "m"), fmt.Sprint(min(milli, milliCPURequest), "m")
	}
	return r
}

// podBuilder turns a draft into a pod.
type podBuilder struct {
	spec podSpec
	main podContainer
	// setup holds the sh commands of an init container, and setupMounts its mounts.
	setup       []string
	setupMounts []volumeMount
}

// build returns the pod of a draft. image and helper are the names to pull.
func (d *draft) build(image, helper string, peers []hostEntry) (podSpec, error) {
	config, host := d.Config, d.HostConfig
	b := &podBuilder{spec: newPodSpec(), main: newContainer(mainContainer, image)}
	b.setCommand(config, d.command)
	b.main.WorkingDir, b.main.TTY, b.main.Stdin = config.WorkingDir, config.Tty, config.OpenStdin
	b.main.Resources = resourcesOf(host.Memory, host.NanoCPUs)
	b.main.ReadinessProbe = probeOf(config.Healthcheck)
	b.main.SecurityContext = securityContext{RunAsUser: d.uid, RunAsGroup: d.gid, Privileged: host.Privileged, ReadOnlyRootFilesystem: host.ReadonlyRootfs}
	b.main.SecurityContext.Capabilities.Add, b.main.SecurityContext.Capabilities.Drop = capabilities(host.CapAdd), capabilities(host.CapDrop)
	for i, pair := range config.Env {
		if name, _, hasValue := strings.Cut(pair, "="); hasValue {
			v := variable{Name: name}
			v.ValueFrom.SecretKeyRef.Name, v.ValueFrom.SecretKeyRef.Key = objectName(d.ID), variableKey(i)
			b.main.Env = append(b.main.Env, v)
		}
	}
	b.spec.HostIPC, b.spec.Hostname = host.IpcMode.IsHost(), cmp.Or(config.Hostname, shortID(d.ID))
	// As on Docker, any user may listen on a low port. Every level of pod security allows this.
	b.spec.SecurityContext.Sysctls = []sysctl{{"net.ipv4.ip_unprivileged_port_start", "0"}}
	if d.platform != nil {
		b.spec.NodeSelector = map[string]string{"kubernetes.io/os": d.platform.OS, "kubernetes.io/arch": d.platform.Architecture}
	}
	b.addFiles(d)
	if err := errors.Join(b.addTmpfs(host), b.addHosts(d, peers)); err != nil {
		return podSpec{}, err
	}
	if len(b.setup) > 0 {
		setup := newContainer("setup", helper, "sh", "-ec", strings.Join(b.setup, "\n"))
		ip := variable{Name: "POD_IP"}
		ip.ValueFrom.FieldRef.FieldPath = "status.podIP"
		setup.Env, setup.VolumeMounts, setup.TerminationMessagePolicy = []variable{ip}, b.setupMounts, "FallbackToLogsOnError"
		setup.Resources = resourcesOf(helperMemory, helperCPUs)
		b.spec.InitContainers = []podContainer{setup}
	}
	b.spec.Containers = []podContainer{b.main}
	return b.spec, nil
}

// The limits of the containers that only help. A namespace with a quota may insist on limits.
const (
	helperMemory = 64 << 20
	helperCPUs   = 250e6
)

// variableKey is the key in a container's Secret of the variable with that index.
func variableKey(index int) string { return "variable-" + strconv.Itoa(index) }

// setCommand sets the request's entrypoint and command, unless whole replaces both.
func (b *podBuilder) setCommand(config *container.Config, whole []string) {
	switch {
	case whole != nil:
		b.main.Command = literal(whole)
	case slices.Equal(config.Entrypoint, []string{""}): // this clears the image's entrypoint
		b.main.Command = literal(config.Cmd)
	default:
		b.main.Command, b.main.Args = literal(config.Entrypoint), literal(config.Cmd)
	}
}

func capabilities(names []string) (short []string) {
	for _, name := range names {
		short = append(short, strings.TrimPrefix(strings.ToUpper(name), "CAP_"))
	}
	return short
}

// probeOf returns the zero value unless the health check has a command.
func probeOf(check *container.HealthConfig) (p probe) {
	if check == nil || len(check.Test) < 2 {
		return p
	}
	if p.Exec.Command = literal(check.Test[1:]); check.Test[0] == "CMD-SHELL" {
		p.Exec.Command = append([]string{"sh", "-c"}, p.Exec.Command...)
	}
	seconds := func(d time.Duration) int { return max(int(d.Seconds()), 1) }
	p.PeriodSeconds, p.TimeoutSeconds, p.FailureThreshold = seconds(check.Interval), seconds(cmp.Or(check.Timeout, 30*time.Second)), cmp.Or(check.Retries, 3)
	return p
}

// addTmpfs adds a volume in memory for each tmpfs.
func (b *podBuilder) addTmpfs(host *container.HostConfig) error {
	all := map[string]string{}
	if host.ShmSize > 0 {
		all["/dev/shm"] = fmt.Sprint("size=", host.ShmSize)
	}
	maps.Copy(all, host.Tmpfs)
	for _, m := range host.Mounts {
		o := cmp.Or(m.TmpfsOptions, new(mount.TmpfsOptions))
		all[m.Target] = fmt.Sprintf("size=%d,mode=%o", o.SizeBytes, cmp.Or(o.Mode, 0o1777))
	}
	for i, target := range slices.Sorted(maps.Keys(all)) {
		v := volume{Name: fmt.Sprint("tmpfs-", i), EmptyDir: &emptyDir{Medium: "Memory"}}
		steps := len(b.setup)
		for option := range strings.SplitSeq(all[target], ",") {
			if err := b.applyTmpfsOption(v, option); err != nil {
				return fmt.Errorf("the tmpfs %s: %w", target, err)
			}
		}
		if len(b.setup) > steps {
			b.setupMounts = append(b.setupMounts, volumeMount{Name: v.Name, MountPath: "/" + v.Name})
		}
		b.spec.Volumes = append(b.spec.Volumes, v)
		b.main.VolumeMounts = append(b.main.VolumeMounts, volumeMount{Name: v.Name, MountPath: target})
	}
	return nil
}

func (b *podBuilder) applyTmpfsOption(v volume, option string) error {
	name, value, _ := strings.Cut(option, "=")
	command := map[string]string{"mode": "chmod", "uid": "chown", "gid": "chgrp"}[name]
	isNumber, _ := regexp.MatchString(`^\d+$`, value) // the pattern is valid
	switch {
	case slices.Contains([]string{"", "rw", "exec", "noexec", "nosuid", "nodev", "noatime", "mode=1777", "mode=777"}, option):
	case name == "size":
		size, err := units.RAMInBytes(value)
		if size > 0 {
			v.EmptyDir.SizeLimit = fmt.Sprint(size)
		}
		return err
	case command != "" && isNumber:
		b.setup = append(b.setup, command+" "+value+" /"+v.Name)
	default:
		return Unsupported("the option " + option)
	}
	return nil
}
