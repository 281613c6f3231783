package local

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/sys/freeport"
)

// launchLabel holds a server's [Launch], as JSON. A request without it is for an image,
// and is refused.
const launchLabel = label.Prefix + "local.v1.launch"

// Launch is what a local server needs that a container's request has no field for.
type Launch struct {
	// Path holds the folders to put at the front of the server's PATH.
	Path []string
	// Env is added last to the server's variables. $ZUKHRUF_ROOT and the port variables are
	// expanded in its values.
	Env map[string]string
	// Port is the container's port for which ZUKHRUF_PORT stands.
	Port int
	// StopSignal, if set, is sent before the server is killed, so that it can release
	// what the kernel would keep, such as System V shared memory.
	StopSignal string
}

// Labels returns the labels by which a request carries l.
func (l Launch) Labels() map[string]string {
	text, _ := json.Marshal(l) // strings and numbers always encode
	return map[string]string{launchLabel: string(text)}
}

// HasLaunch reports whether labels are those of a local server's request.
func HasLaunch(labels map[string]string) bool { return labels[launchLabel] != "" }

func launchOf(labels map[string]string) (l Launch, ok bool) {
	err := json.Unmarshal([]byte(labels[launchLabel]), &l)
	return l, err == nil
}

// ContainerCreate makes a server's folder and chooses its ports. The target of each tmpfs
// becomes a folder under the server's files, and that of each volume a link.
func (e *Engine) ContainerCreate(ctx context.Context, o client.ContainerCreateOptions) (client.ContainerCreateResult, error) {
	launch, ok := launchOf(o.Config.Labels)
	if !ok {
		return client.ContainerCreateResult{}, errdefs.ErrNotImplemented.WithMessage("an image needs a container engine, and this engine runs local programs")
	}
	id := make([]byte, idLength/2)
	_, _ = rand.Read(id) // documented never to fail
	s := &server{ID: hex.EncodeToString(id), Name: o.Name, Created: time.Now(), Config: *o.Config, HostConfig: *o.HostConfig, Ports: network.PortMap{}}
	s.dir = Folder(e.root, s.ID)
	for port := range o.HostConfig.PortBindings {
		free, err := freeport.ReserveForAMinute()
		if err != nil {
			return client.ContainerCreateResult{}, fmt.Errorf("choosing a port: %w", err)
		}
		s.Ports[port] = []network.PortBinding{{HostIP: netip.AddrFrom4([4]byte{127, 0, 0, 1}), HostPort: strconv.Itoa(free)}}
	}
	s.Config.Env = s.environment(launch)
	err := e.locked(ctx, func() error {
		e.sweep()
		if err := e.checkNameIsFree(s.Name); err != nil {
			return err
		}
		if err := e.makeFolder(s); err != nil {
			return errors.Join(err, os.RemoveAll(s.dir))
		}
		return writeRecord(s.dir, s)
	})
	return client.ContainerCreateResult{ID: s.ID}, err
}

func (e *Engine) checkNameIsFree(name string) error {
	_, err := e.find(name)
	if err == nil {
		return errdefs.ErrConflict.WithMessage("the name " + name + " is already in use")
	} else if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// inherited names the variables that a server takes from the process that creates it,
// because programs may not start without them. All others are left out: those of a client,
// such as PGHOST, would lead the server's scripts to some other server.
var inherited = []string{"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "LOCALE_ARCHIVE", "OS", "SystemRoot", "ComSpec", "PATHEXT"}

// baseEnvironment returns the variables that every program gets, with folders at the front
// of its PATH.
func baseEnvironment(folders []string) []string {
	// On Windows the tools that scripts use are beside sh, and the system has others of the
	// same names.
	if shell, err := findShell(); err == nil && runtime.GOOS == "windows" {
		folders = slices.Concat(folders, []string{filepath.Dir(shell)})
	}
	path := slices.Concat(folders, []string{os.Getenv("PATH"), "/usr/bin", "/bin"})
	env := []string{"PATH=" + strings.Join(path, string(filepath.ListSeparator)), "TZ=UTC"}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// environment returns all of the server's variables. Of two with one name, the later counts.
func (s *server) environment(launch Launch) []string {
	root := filepath.ToSlash(s.path(filesFolder))
	own := map[string]string{"ZUKHRUF_ROOT": root}
	for port, bindings := range s.Ports {
		own[fmt.Sprint("ZUKHRUF_PORT_", port.Num())] = bindings[0].HostPort
	}
	own["ZUKHRUF_PORT"] = own[fmt.Sprint("ZUKHRUF_PORT_", launch.Port)]
	env := slices.Concat(baseEnvironment(launch.Path), []string{"HOME=" + root, "TMPDIR=" + root, "TEMP=" + root}, s.Config.Env)
	for _, name := range slices.Sorted(maps.Keys(launch.Env)) {
		env = append(env, name+"="+os.Expand(launch.Env[name], func(name string) string { return own[name] }))
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name])
	}
	return env
}

func (e *Engine) makeFolder(s *server) error {
	if err := makeTraversable(s.dir); err != nil {
		return err
	}
	for _, name := range []string{runnerLockFile, exitFile, logFile} {
		if err := os.WriteFile(s.path(name), nil, 0o600); err != nil {
			return err
		}
	}
	files := s.path(filesFolder)
	// Cleaned as an absolute path, a target cannot lead out of the folder.
	inside := func(target string) string { return filepath.Join(files, filepath.Clean("/"+target)) }
	err := os.Mkdir(files, 0o700)
	for target := range s.HostConfig.Tmpfs {
		err = errors.Join(err, os.MkdirAll(inside(target), 0o700))
	}
	for _, m := range s.HostConfig.Mounts {
		if m.Type != mount.TypeVolume {
			return errdefs.ErrNotImplemented.WithMessage("a local server cannot mount " + m.Source)
		}
		data := filepath.Join(e.volumeFolder(m.Source), filesFolder)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(inside(m.Target)), 0o700), os.Symlink(data, inside(m.Target)))
	}
	if err != nil {
		return err
	}
	// The folder changes hands last, so that the server's user cannot redirect the walk.
	var made []string
	err = filepath.WalkDir(files, func(path string, _ os.DirEntry, err error) error {
		made = append(made, path)
		return err
	})
	for _, path := range slices.Backward(made) {
		err = errors.Join(err, giveToServerUser(path))
	}
	return err
}
