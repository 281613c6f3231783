package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
)

// ContainerInspect describes a server.
func (e *Engine) ContainerInspect(_ context.Context, ref string, _ client.ContainerInspectOptions) (client.ContainerInspectResult, error) {
	s, err := e.find(ref)
	if err != nil {
		return client.ContainerInspectResult{}, err
	}
	state := s.state()
	return client.ContainerInspectResult{Container: container.InspectResponse{
		ID: s.ID, Name: "/" + s.Name, Config: &s.Config, HostConfig: &s.HostConfig,
		State:           &container.State{Status: state, Running: state == container.StateRunning},
		NetworkSettings: &container.NetworkSettings{Ports: s.Ports},
	}}, nil
}

// ContainerList lists servers. It knows the filters label, status and volume.
func (e *Engine) ContainerList(_ context.Context, o client.ContainerListOptions) (list client.ContainerListResult, err error) {
	all, err := e.servers()
	for _, s := range all {
		state, states, volumes := s.state(), o.Filters["status"], o.Filters["volume"]
		mounts := slices.ContainsFunc(s.HostConfig.Mounts, func(m mount.Mount) bool { return volumes[m.Source] })
		if (o.All || state == container.StateRunning) && backend.HasLabels(s.Config.Labels, o.Filters) &&
			(states == nil || states[string(state)]) && (volumes == nil || mounts) {
			list.Items = append(list.Items, container.Summary{
				ID: s.ID, Names: []string{"/" + s.Name}, Image: s.Config.Image, Created: s.Created.Unix(), Labels: s.Config.Labels, State: state,
			})
		}
	}
	return list, err
}

// ContainerRename gives a server another name.
func (e *Engine) ContainerRename(ctx context.Context, ref string, o client.ContainerRenameOptions) (client.ContainerRenameResult, error) {
	return client.ContainerRenameResult{}, e.locked(ctx, func() error {
		s, err := e.find(ref)
		if err := cmp.Or(err, e.checkNameIsFree(o.NewName)); err != nil {
			return err
		}
		s.Name = o.NewName
		return writeRecord(s.dir, s)
	})
}

// ContainerKill asks the runner to send a signal to the server's first process.
func (e *Engine) ContainerKill(_ context.Context, ref string, o client.ContainerKillOptions) (client.ContainerKillResult, error) {
	name := strings.TrimPrefix(strings.ToUpper(cmp.Or(o.Signal, "KILL")), "SIG")
	if signalNamed(name) == 0 {
		return client.ContainerKillResult{}, errdefs.ErrInvalidArgument.WithMessage("this system has no signal named " + o.Signal)
	}
	s, err := e.findRunning(ref)
	if err == nil {
		err = replaceFile(s.path(signalFile), []byte(name))
	}
	return client.ContainerKillResult{}, err
}

// ContainerRemove ends a server, and removes its folder.
func (e *Engine) ContainerRemove(ctx context.Context, ref string, o client.ContainerRemoveOptions) (none client.ContainerRemoveResult, _ error) {
	s, err := e.find(ref)
	if err != nil {
		return none, err
	}
	if !o.Force && s.state() == container.StateRunning {
		return none, errdefs.ErrConflict.WithMessage("the local server " + ref + " is running")
	}
	// If this fails, the request is there already or the folder is gone.
	_ = os.Mkdir(s.path(filesFolder, stopRequest), 0o700)
	// Holding the lock also keeps out a runner that is only just starting.
	lock := s.runnerLock()
	if _, err := lock.TryRLockContext(ctx, pollInterval/2); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return none, err
	}
	defer lock.Close()
	return none, e.delete(ctx, s)
}

// killedCode is the exit code after SIGKILL.
const killedCode = 128 + 9

// AwaitExit implements [backend.Backend].
func (e *Engine) AwaitExit(ctx context.Context, id string, condition container.WaitCondition) (result func() (int, error)) {
	s, file, err := e.openFile(id, exitFile)
	if err != nil {
		return func() (int, error) { return -1, err }
	}
	return func() (int, error) {
		defer file.Close()
		err := s.awaitState(ctx, func(state container.ContainerState) bool {
			return exited(state) || state == container.StateCreated && condition == container.WaitConditionNotRunning
		})
		text, readErr := io.ReadAll(file)
		if err := cmp.Or(err, readErr); err != nil {
			return -1, err
		} else if len(text) == 0 { // the runner was killed, and the server with it
			return killedCode, nil
		}
		return strconv.Atoi(string(text))
	}
}

// openFile opens a file in a server's folder. It can still be read after the server has
// removed itself.
func (e *Engine) openFile(id, name string) (*server, *os.File, error) {
	s, err := e.find(id)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.OpenInRoot(s.dir, name) // unlike os.Open, this lets Windows remove the file
	if errors.Is(err, fs.ErrNotExist) {
		err = errdefs.ErrNotFound.WithMessage("the local server " + id + " has been removed")
	}
	return s, file, err
}
