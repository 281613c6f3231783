package container

import (
	"io/fs"
	"time"

	"github.com/moby/moby/api/types/container"
)

// Unlimited mirrors docker.Unlimited.
const Unlimited = -1

// Options mirrors docker.Options, which documents its fields.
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

	Local *Local

	// ImageID, which docker.Options lacks, is the image that Image names, if the caller has
	// just asked the engine. It saves [Reuse] from asking again.
	ImageID string
}

// Mount mirrors docker.Mount.
type Mount struct {
	Source   string
	Target   string
	ReadOnly bool
}

// File mirrors docker.File.
type File struct {
	Target  string
	Content []byte
	FS      fs.FS
	Source  string
	Mode    fs.FileMode
	Owner   string
}

// Link mirrors docker.Link.
type Link struct {
	Network string
	Aliases []string
}
