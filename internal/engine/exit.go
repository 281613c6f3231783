package engine

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
)

// AwaitExit implements [backend.Backend]. It returns once the engine has the request.
// Unless the caller calls result, the client's goroutine never ends.
func (d dockerBackend) AwaitExit(ctx context.Context, id string, condition container.WaitCondition) (result func() (int, error)) {
	waiting := d.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: condition})
	return func() (int, error) {
		select {
		case err := <-waiting.Error:
			return -1, err
		case exit := <-waiting.Result:
			if exit.Error != nil && exit.Error.Message != "" {
				return -1, errors.New(exit.Error.Message)
			}
			return int(exit.StatusCode), nil
		}
	}
}

// killedCode is the exit code after SIGKILL.
const killedCode = 137

// ExitError says that a container exited when it should not have.
func (e *Engine) ExitError(ctx context.Context, id string, code int, output string) error {
	text := "it exited with code " + strconv.Itoa(code)
	switch {
	case e.Local(): // it has no limit on memory
	case e.Kubernetes():
		if why := e.Cluster().Ending(ctx, id); why != "" {
			text += ", because " + why
		}
	case code != 0 && e.oomKilled(ctx, id):
		text += " and was OOM-killed: it needs more than its Options.Memory"
	case code == killedCode: // a busy engine may record the OOM kill after the exit, or never
		text += ", as after a KILL, which it also gets when it needs more than its Options.Memory"
	}
	return errors.New(text + logtail.WithOutput(output))
}

func (e *Engine) oomKilled(ctx context.Context, id string) bool {
	found, err := e.api.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if err == nil {
		return found.Container.State.OOMKilled
	}
	// A container that removed itself is still in the engine's recent events.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	events := e.api.Events(ctx, client.EventsListOptions{
		Since: "1", Until: time.Now().Format(time.RFC3339Nano),
		Filters: client.Filters{}.Add("container", id).Add("event", "oom"),
	})
	select {
	case <-events.Messages:
		return true
	case <-events.Err:
		return false
	}
}
