package docker

import (
	"context"
	"io/fs"
	"time"

	"github.com/moby/moby/api/types/container"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// Unlimited lifts the default limit of [Options.Memory] or [Options.CPUs].
const Unlimited = -1

// Options describes a container. Only Image is required.
type Options struct {
	Image      string   // pulled if the engine lacks it
	Command    []string // default: the image's
	Entrypoint []string // default: the image's; []string{""} clears it

	// Name defaults to a unique one. A fixed name clashes when tests run in
	// parallel; an alias on a network does not.
	Name     string
	Hostname string

	// Env is added to the image's variables and to the proxy variables of the
	// Docker CLI's config.json, and overrides both.
	Env    map[string]string
	Labels map[string]string
	// Secrets are environment variables, such as a random password, whose values are
	// ignored when Reuse looks for a matching server. The server keeps the values that it
	// was created with, and [Service.Env] has them.
	Secrets map[string]string

	Mounts   []Mount
	Tmpfs    map[string]string // target → mount options, such as "size=64m"
	Files    []File            // copied in before the start
	Networks []Link            // default: the engine's bridge

	Memory     int64   // bytes; default 1 GiB where the engine can limit it
	CPUs       float64 // default 1, likewise
	Swappiness *int    // 0 to 100; default: the engine's
	IPCHost    bool    // share the IPC namespace of the engine's host
	User       string  // name or uid, and optionally :group
	WorkDir    string
	Platform   string // such as "linux/amd64"; default: DOCKER_DEFAULT_PLATFORM, or else the engine's

	Port  int      // Serve and Reuse: the main TCP port inside the container
	Ports []string // Serve and Reuse: further ones, such as "9000" or "53/udp"
	// Started, if set, runs when the ports are published and before Ready is first polled.
	// Use it, for example, to tell a server the address at which its clients reach it. It
	// runs again after a Restart, and with Reuse on every acquisition, so it must be safe
	// to repeat. An error fails the acquisition.
	Started func(context.Context, *Service) error
	// Ready is polled on every acquisition by Serve and Reuse. By default the
	// main port must really answer.
	Ready Check
	// ReadyTimeout bounds that polling; default one minute. A pull does not count.
	ReadyTimeout time.Duration

	// Edit changes the Engine API request that the other options have made, for
	// what they do not cover. Our labels are added afterwards.
	Edit func(*container.CreateRequest)

	// Local, if set, lets Serve, Reuse and Lease run the server as a process of this
	// machine, on the engine that [For] returns.
	Local *Local
}

// Mount puts a volume, or a path on the engine's host, into a container.
type Mount struct {
	// Source is the name of an existing volume, or a path: absolute, or starting
	// with a dot.
	Source   string
	Target   string
	ReadOnly bool
}

// File is a file or a tree to copy into a container. Missing parent folders
// are made. Folders that the container has already keep their mode and owner.
type File struct {
	Target  string // an absolute path in the container
	Content []byte // the file's bytes, if FS is nil
	FS      fs.FS
	Source  string // a file or folder in FS; default: all of it
	// Mode is the mode of each file. By default anyone can read it, and run it if its
	// source is executable.
	Mode fs.FileMode
	// Owner is the user, and optionally :group, to whom the files and any new
	// folders belong; default root. Each is a name in the container or an id, as in
	// "postgres" or "1000:1000". Without a group, a name gets the user's own
	// group, and an id gets the group with the same number.
	Owner string
}

// Link joins a container to a network, where others reach it by its aliases.
type Link struct {
	Network string
	Aliases []string
}

// inner converts the options for package container. Their Started and Ready functions will
// be called with s, which is nil if no service is being acquired.
func (o Options) inner(s *Service) core.Options {
	inner := core.Options{
		Image: o.Image, Command: o.Command, Entrypoint: o.Entrypoint, Name: o.Name, Hostname: o.Hostname,
		Env: o.Env, Labels: o.Labels, Secrets: o.Secrets, Tmpfs: o.Tmpfs, Files: innerFiles(o.Files),
		Memory: o.Memory, CPUs: o.CPUs, Swappiness: o.Swappiness, IPCHost: o.IPCHost,
		User: o.User, WorkDir: o.WorkDir, Platform: o.Platform, Port: o.Port, Ports: o.Ports,
		Started: innerCheck(o.Started, s), Ready: innerCheck(o.Ready, s), ReadyTimeout: o.ReadyTimeout, Edit: o.Edit,
		Local: o.Local.inner(),
	}
	for _, m := range o.Mounts {
		inner.Mounts = append(inner.Mounts, core.Mount(m))
	}
	for _, link := range o.Networks {
		inner.Networks = append(inner.Networks, core.Link(link))
	}
	return inner
}

func innerFiles(files []File) (inner []core.File) {
	for _, f := range files {
		inner = append(inner, core.File(f))
	}
	return inner
}

func innerCheck(check Check, s *Service) core.Check {
	if check == nil {
		return nil
	}
	return func(ctx context.Context, inner *core.Service) error { return check(ctx, s.syncWith(inner)) }
}
