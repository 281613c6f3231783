package emulator

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/signals"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// TerminationRequest is a stop, kill or forced removal that a container accepted.
type TerminationRequest struct {
	// Operation is "stop", "kill" or "remove". A restart begins with a stop.
	Operation string `json:"operation"`
	Signal    int    `json:"signal"`
	// Timeout is how many seconds a stop waits before it kills the container. If it
	// is negative, the stop never kills.
	Timeout     *int      `json:"timeout,omitempty"`
	RequestedAt time.Time `json:"requestedAt"`
}

const (
	operationStop   = "stop"
	operationKill   = "kill"
	operationRemove = "remove"
)

// terminate records a request to a running container, and signals its program.
// A scripted container is left for the test to complete.
func terminate(tx *service.Tx, c containerRecord, request TerminationRequest) {
	request.RequestedAt = tx.Now()
	// After any signal, the restart policy no longer applies. The exception is a
	// kill with some other signal than KILL or the container's own StopSignal, if
	// it has one.
	own, _ := signals.Parse(c.Config.StopSignal)
	final := own == 0 || request.Signal == own || request.Signal == signals.Kill || request.Operation != operationKill
	c.Request, c.StopAsked = &request, c.StopAsked || final
	c.save(tx)
	c.emit(tx, events.ActionKill, "signal", strconv.Itoa(request.Signal))
	if c.scripted() {
		return
	}
	switch run := liveStateOf(tx).currentRun(c.ID); {
	case run == nil: // it has exited, and its restart policy has not started it again yet
		if final {
			recordExit(tx, c, c.ExitCode)
		}
	case request.Signal == signals.Kill:
		recordExit(tx, c, killedCode)
	case request.Timeout != nil && *request.Timeout == 0:
		killAfterTimeout(tx, c)
	default:
		if final && c.Status == container.StatePaused {
			c.setPaused(tx, false)
		}
		tx.OnCommit(func() {
			run.signal(request.Signal)
			if t := request.Timeout; t != nil && *t > 0 && *t < math.MaxInt32 {
				run.atFunc(request.RequestedAt.Add(time.Duration(*t)*time.Second), func() {
					_ = run.update(func(tx *service.Tx, c containerRecord) error { // fails if it has exited by now
						killAfterTimeout(tx, c)
						return nil
					})
				})
			}
		})
	}
}

// killAfterTimeout kills a container that has not exited within a stop's timeout.
func killAfterTimeout(tx *service.Tx, c containerRecord) {
	c.emit(tx, events.ActionKill, "signal", strconv.Itoa(signals.Kill))
	recordExit(tx, c, killedCode)
}

// changeAndAwaitExit applies change to the container in the request's path,
// and, if change returns true, then waits until the container exits.
func changeAndAwaitExit(call *service.Call, change func(*service.Tx, containerRecord) (wait bool, err error)) error {
	var p exitWait
	err := mutate(call, func(tx *service.Tx) error {
		c, err := requestedContainer(call, tx)
		if err != nil {
			return err
		}
		wait, err := change(tx, c)
		if after, ok := containers.Get(tx, c.ID); wait && ok && after.Exits == c.Exits {
			p.begin(tx, after)
		}
		return err
	})
	if err == nil {
		_, err = p.await(call, p.exited)
	}
	return err
}

// stopRequest checks the timeout parameter, and returns a function that builds
// the request for a container. The signal parameter is checked only then,
// because the engine ignores it unless the container is running.
func stopRequest(call *service.Call) (func(containerRecord) (TerminationRequest, error), error) {
	var timeout *int
	if text := call.Query().Get("t"); text != "" {
		seconds, err := strconv.Atoi(text)
		if err != nil {
			return nil, err
		}
		timeout = &seconds
	}
	return func(c containerRecord) (TerminationRequest, error) {
		signal, err := signals.Parse(cmp.Or(call.Query().Get("signal"), c.Config.StopSignal, "TERM"))
		return TerminationRequest{Operation: operationStop, Signal: signal, Timeout: cmp.Or(timeout, c.Config.StopTimeout, new(10))}, err
	}, nil
}

func stopContainer(call *service.Call) error {
	requestFor, err := stopRequest(call)
	if err != nil {
		return err
	}
	return replyStatus(call, http.StatusNoContent, changeAndAwaitExit(call, func(tx *service.Tx, c containerRecord) (bool, error) {
		if !c.running() {
			return false, errUnchanged
		}
		request, err := requestFor(c)
		if err != nil {
			return false, refusal.Failed("cannot stop container: %s: %v", call.Param("id"), err)
		}
		c.RestartAsked = false
		terminate(tx, c, request)
		return true, nil
	}))
}

func restartContainer(call *service.Call) error {
	requestFor, err := stopRequest(call)
	if err != nil {
		return err
	}
	failed := func(cause any) error {
		return refusal.Failed("Cannot restart container %s: %v", call.Param("id"), cause)
	}
	var id string
	if err := changeAndAwaitExit(call, func(tx *service.Tx, c containerRecord) (bool, error) {
		if id = c.ID; c.deadOrRemoving() || c.RemovalAsked {
			return false, failed(errMarkedForRemoval)
		}
		if !c.running() {
			c.RestartCount, c.Backoff = 0, 0
			if err := beginRun(tx, c); err != nil {
				return false, failed(err)
			}
			c.emit(tx, events.ActionRestart)
			return false, nil
		}
		request, err := requestFor(c)
		if err != nil {
			return false, failed(err)
		}
		c.RestartAsked = true
		terminate(tx, c, request)
		return true, nil
	}); err != nil {
		return err
	}
	if c, _ := containers.Get(call.View(), id); c.Error != "" {
		return failed(c.Error)
	}
	return call.Status(http.StatusNoContent)
}

func killContainer(call *service.Call) error {
	signal, err := signals.Parse(cmp.Or(call.Query().Get("signal"), "KILL"))
	if err == nil && !signals.Exists(signal) {
		err = refusal.Invalid("the linux daemon does not support signal %d", signal)
	}
	if err == nil {
		err = changeAndAwaitExit(call, func(tx *service.Tx, c containerRecord) (bool, error) {
			if !c.running() {
				return false, errNotRunning(c)
			}
			terminate(tx, c, TerminationRequest{Operation: operationKill, Signal: signal})
			return signal == signals.Kill, nil
		})
	}
	if err != nil {
		return fmt.Errorf("cannot kill container: %s: %w", call.Param("id"), err)
	}
	return call.Status(http.StatusNoContent)
}

func deleteContainer(call *service.Call) error {
	if boolParam(call, "link") {
		return refusal.NotModelled("link removal")
	}
	ref := call.Param("id")
	return replyStatus(call, http.StatusNoContent, changeAndAwaitExit(call, func(tx *service.Tx, c containerRecord) (bool, error) {
		switch {
		case c.RemovalAsked || c.Status == container.StateRemoving:
			return false, refusal.Conflict("removal of container %s is already in progress", ref)
		case !c.running():
			removeContainer(tx, c, boolParam(call, "v"))
			return false, nil
		case boolParam(call, "force"):
			c.RemovalAsked, c.RemoveVolumes = true, boolParam(call, "v")
			terminate(tx, c, TerminationRequest{Operation: operationRemove, Signal: signals.Kill})
			return true, nil
		case c.Status == container.StatePaused:
			return false, refusal.Conflict("cannot remove container %q: container is paused and must be unpaused first", ref)
		}
		return false, refusal.Conflict("cannot remove container %q: container is %s: stop the container before removing or force remove", ref, c.Status)
	}))
}
