package container

import (
	"io/fs"
	"time"

	"github.com/moby/moby/api/types/container"
)

// Unlimited lifts the default limit of [Options.Memory] or [Options.CPUs].
const Unlimited = -1

// Options describes a container. It and the types below mirror those of package
// docker, which documents their fields.
type Options struct {
	Image      string
	Command    []string
	Entrypoint []string

	Name     string
	Hostname string

	Env     map[string]string
	Labels  map[string]string
	Secrets map[string]string

	Mounts   []Mount
	Tmpfs    map[string]string
	Files    []File
	Networks []Link

	Memory     int64
	CPUs       float64
	Swappiness *int
	IPCHost    bool
	User       string
	WorkDir    string
	Platform   string

	Port         int
	Ports        []string
	Started      Check
	Ready        Check
	ReadyTimeout time.Duration

	Edit func(*container.CreateRequest)
}

// Mount puts a volume, or a path on the engine's host, into a container.
type Mount struct {
	Source   string
	Target   string
	ReadOnly bool
}

// File is a file or a tree to copy into a container. Missing parent folders
// are made. Folders that the container has already keep their mode and owner.
type File struct {
	Target  string
	Content []byte
	FS      fs.FS
	Source  string
	Mode    fs.FileMode
	Owner   string
}

// Link joins a container to a network, where others reach it by its aliases.
type Link struct {
	Network string
	Aliases []string
}
