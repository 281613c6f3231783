// Package local runs servers as processes of this machine, from the programs
// that are installed on it. It is a [backend.Backend], so to the code above it a
// local server is a container.
//
// There is no daemon. Each server has a folder under the engine's root, and a
// runner process that runs it. Other processes read that folder to learn the
// server's state, and write files there to ask the runner for something. No
// process id is stored, so no other process can get a signal that was meant for a server.
package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/containerd/errdefs"
	"github.com/gofrs/flock"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
)

// DirVariable names the variable that gives the folder in which to make the
// engine's root.
const DirVariable = "ZUKHRUF_TESTING_LOCAL_DIR"

// The root holds these. They, and what is in them, are a stored format, whose
// version is in the root's name.
const (
	serversFolder = "s" // short, because the path of a Unix socket ends at 104 bytes
	volumesFolder = "volumes"
	rootLockFile  = "lock"
	// recordFile describes the server or volume in whose folder it is. A folder
	// without it is left from a removal.
	recordFile = "record.json"
	// filesFolder is the part of that folder which the server's user owns.
	filesFolder = "files"
)

// pollInterval is how often a waiting process looks at a server's folder.
const pollInterval = 5 * time.Millisecond

// Root returns the path of this user's engine, which may not exist yet.
func Root() (string, error) {
	parent := os.Getenv(DirVariable)
	if parent == "" {
		parent = defaultParent()
	} else if !filepath.IsAbs(parent) {
		return "", fmt.Errorf("%s=%s: give an absolute path", DirVariable, parent)
	}
	return filepath.Join(parent, fmt.Sprintf("zukhruf-testing-v1-%d", max(os.Geteuid(), 0))), nil
}

// Engine holds one user's local servers.
type Engine struct {
	client.APIClient // refuses the calls that Engine does not override
	root             string
}

var _ backend.Backend = (*Engine)(nil)

// Open returns the engine at root, which it makes if need be.
func Open(root string) (*Engine, error) {
	refusing, err := backend.Unsupported("this needs a container engine, and the server is a local process")
	if err != nil {
		return nil, err
	}
	e := &Engine{APIClient: refusing, root: root}
	// If the root's parent has been removed, the engine is empty, and runs that used it can
	// still be reaped.
	if err := e.makeRoot(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return e, nil
}

// makeRoot makes the root, or checks that the one that is there is ours. Its name can be
// guessed, and its parent is usually writable by everyone.
func (e *Engine) makeRoot() error {
	for _, dir := range []string{e.root, e.path(serversFolder), e.path(volumesFolder)} {
		err := makeTraversable(dir)
		if errors.Is(err, fs.ErrExist) {
			err = checkOwnFolder(dir)
		}
		if err != nil {
			return fmt.Errorf("the folder of local servers (%s moves it): %w", DirVariable, err)
		}
	}
	return nil
}

// makeTraversable makes a folder through which the servers' user can pass, whatever the
// umask, and which nobody else can list.
func makeTraversable(dir string) error {
	if err := os.Mkdir(dir, 0o711); err != nil {
		return err
	}
	return os.Chmod(dir, 0o711)
}

func (e *Engine) path(elements ...string) string {
	return filepath.Join(e.root, filepath.Join(elements...))
}

// locked calls change while no other process adds, renames or removes a record.
func (e *Engine) locked(ctx context.Context, change func() error) error {
	if err := e.makeRoot(); err != nil { // a cleaner of temporary files may have removed it
		return err
	}
	lock := flock.New(e.path(rootLockFile))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

// folders returns the folders of all servers, or of all volumes.
func (e *Engine) folders(kind string) (dirs []string, err error) {
	entries, err := os.ReadDir(e.path(kind))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		dirs = append(dirs, e.path(kind, entry.Name()))
	}
	return dirs, err
}

// readRecord returns a "not found" error if dir has no record.
func readRecord(dir string, record any) error {
	text, err := os.ReadFile(filepath.Join(dir, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return errdefs.ErrNotFound.WithMessage(dir + " has been removed")
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(text, record); err != nil {
		return fmt.Errorf("the record in %s: %w", dir, err)
	}
	return nil
}

func writeRecord(dir string, record any) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(dir, recordFile), text)
}

// replaceFile writes a private file so that no reader sees only a part of it.
func replaceFile(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "new")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// sizingMemory stands for the machine's memory when the room for a server's templates is
// worked out. Nothing limits what a local server may use.
const sizingMemory = 8 << 30

// Info describes an engine that can limit neither memory nor CPU time.
func (e *Engine) Info(context.Context, client.InfoOptions) (client.SystemInfoResult, error) {
	return client.SystemInfoResult{Info: system.Info{
		ID: e.root, OSType: runtime.GOOS, Architecture: runtime.GOARCH, NCPU: runtime.NumCPU(), MemTotal: sizingMemory,
	}}, nil
}

// NetworkList lists nothing, since no network can be made.
func (e *Engine) NetworkList(context.Context, client.NetworkListOptions) (client.NetworkListResult, error) {
	return client.NetworkListResult{}, nil
}

// ImageList lists nothing, since no image can be made.
func (e *Engine) ImageList(context.Context, client.ImageListOptions) (client.ImageListResult, error) {
	return client.ImageListResult{}, nil
}
