package local

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/gofrs/flock"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
)

// A server's folder holds these, besides its record and its files.
const (
	// runnerLockFile is locked exclusively by the runner, for as long as it lives.
	runnerLockFile = "runner.lock"
	startedFile    = "started" // made once the server has been started
	exitFile       = "exit"    // empty until it holds the exit code
	logFile        = "log"
	signalFile     = "signal" // the name of a signal that the runner is to send
	// stopRequest, in the files folder, asks the runner to end the server. It is there so
	// that an idle server's own script can make it.
	stopRequest = ".zukhruf-stop"
)

// idLength is the number of hex digits in an id. Its folder is named by the first
// shortIDLength.
const idLength, shortIDLength = 64, 12

// Folder returns the folder of the server with this id, on the engine at root. Removing
// it ends the server.
func Folder(root, id string) string { return filepath.Join(root, serversFolder, id[:shortIDLength]) }

// server is a server's record.
type server struct {
	ID, Name   string
	Created    time.Time
	Config     container.Config // its Env is complete
	HostConfig container.HostConfig
	Ports      network.PortMap

	dir string
}

func readServer(dir string) (*server, error) {
	s := &server{dir: dir}
	return s, readRecord(dir, s)
}

// servers returns all servers. It passes over the records that it cannot read, so that
// one of them does not block every test.
func (e *Engine) servers() (all []*server, err error) {
	dirs, err := e.folders(serversFolder)
	for _, dir := range dirs {
		if s, err := readServer(dir); err == nil {
			all = append(all, s)
		}
	}
	return all, err
}

// find returns the server that has this id, or else this name.
func (e *Engine) find(ref string) (*server, error) {
	if len(ref) == idLength && strings.Trim(ref, "0123456789abcdef") == "" {
		if s, err := readServer(Folder(e.root, ref)); !errdefs.IsNotFound(err) {
			return s, err
		}
	}
	all, err := e.servers()
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		if s.Name == ref {
			return s, nil
		}
	}
	return nil, errdefs.ErrNotFound.WithMessage("no such local server: " + ref)
}

// findRunning is find with a "conflict" error for a server that is not running.
func (e *Engine) findRunning(ref string) (*server, error) {
	s, err := e.find(ref)
	if err == nil && s.state() != container.StateRunning {
		err = errdefs.ErrConflict.WithMessage("the local server " + ref + " is not running")
	}
	return s, err
}

func (s *server) path(elements ...string) string {
	return filepath.Join(s.dir, filepath.Join(elements...))
}

// runnerLock returns the lock, not yet held. Taking it never creates its file.
func (s *server) runnerLock() *flock.Flock {
	return flock.New(s.path(runnerLockFile), flock.SetFlag(os.O_RDWR))
}

func (s *server) state() container.ContainerState {
	if !exists(s.path(startedFile)) && exists(s.path(recordFile)) {
		return container.StateCreated
	}
	// A shared lock, so that two processes that ask do not take each other for the runner.
	lock := s.runnerLock()
	defer lock.Close()
	if free, err := lock.TryRLock(); err == nil && !free {
		return container.StateRunning
	}
	return container.StateExited
}

// awaitState returns when wanted accepts the server's state.
func (s *server) awaitState(ctx context.Context, wanted func(container.ContainerState) bool) error {
	// Most waits end at once or last as long as the tests, so the polling slows down.
	for pause := pollInterval; !wanted(s.state()); pause = min(2*pause, 10*pollInterval) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
	return nil
}

func exited(state container.ContainerState) bool { return state == container.StateExited }

// command returns a command that runs as the server does: as its user, in its folder and
// with its variables.
func (s *server) command(ctx context.Context, args []string) (*exec.Cmd, error) {
	if len(args) == 0 {
		return nil, errdefs.ErrInvalidArgument.WithMessage("no command was given")
	}
	shell, err := findShell()
	if err != nil {
		return nil, err
	}
	if args[0] != "sh" { // the shell looks the program up in the server's PATH
		args = append([]string{"sh", "-c", `exec "$@"`, "sh"}, args...)
	}
	cmd := exec.CommandContext(ctx, shell, args[1:]...)
	cmd.Dir, cmd.Env = s.path(filesFolder), s.Config.Env
	runAsServerUser(cmd)
	return cmd, nil
}

// delete removes the server's folder. No runner but the caller may be running the server.
func (e *Engine) delete(ctx context.Context, s *server) error {
	err := e.locked(ctx, func() error { return os.RemoveAll(s.path(recordFile)) })
	if err != nil {
		return err
	}
	// Windows cannot remove a file that is open, and a command may still be writing. What
	// is left goes at the next create.
	_ = os.RemoveAll(s.dir)
	return nil
}

// sweep removes the folders that a removal has left, and the shared servers that could not
// remove themselves because their runner was killed. The caller holds the root's lock.
func (e *Engine) sweep() {
	servers, _ := e.folders(serversFolder) // what cannot be removed now stays for the next sweep
	volumes, _ := e.folders(volumesFolder)
	for _, dir := range append(servers, volumes...) {
		s, err := readServer(dir)
		if errdefs.IsNotFound(err) || err == nil && s.HostConfig.AutoRemove && exited(s.state()) {
			_ = os.RemoveAll(dir)
		}
	}
}
