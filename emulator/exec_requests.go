package emulator

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// execRecord is an exec: a further command in a running container, as with
// "docker exec".
type execRecord struct {
	ID        string                      `json:"id"`
	Container string                      `json:"container"`
	Request   container.ExecCreateRequest `json:"request"`
	Running   bool                        `json:"running"`
	ExitCode  *int                        `json:"exitCode"`
	PID       int                         `json:"pid,omitempty"` // 0 until it has started
}

var (
	execs            = service.NewCollection[execRecord]("docker-execs")
	execsByContainer = execs.Index(func(x execRecord) []string { return []string{x.Container} })
	unfinishedExecs  = execs.Index(func(x execRecord) []string {
		if x.ExitCode != nil {
			return nil
		}
		return []string{x.Container}
	})
)

func (x execRecord) emit(tx *service.Tx, c containerRecord, action events.Action) {
	c.emit(tx, action+": "+events.Action(x.Request.Cmd[0]+" "+strings.Join(x.Request.Cmd[1:], " ")), "execID", x.ID)
}

// checkCanExec refuses an exec in a container that cannot run one. ref is the
// container as the client named it.
func checkCanExec(c containerRecord, ref string) error {
	switch {
	case !c.running():
		return errNotRunning(c)
	case c.Status == container.StatePaused:
		return refusal.Conflict("Container %s is paused, unpause the container before exec", ref)
	case c.Status == container.StateRestarting:
		return errRestarting(c)
	case c.scripted():
		return refusal.NotModelled("exec in a scripted container, which has no program,")
	}
	return nil
}

func createExec(call *service.Call) error {
	var request container.ExecCreateRequest
	if err := decode(call, &request); err != nil {
		return err
	} else if len(request.Cmd) == 0 {
		return refusal.Invalid("No exec command specified")
	}
	return mutateAndReply(call, http.StatusCreated, func(tx *service.Tx) (created container.ExecCreateResponse, err error) {
		c, err := requestedContainer(call, tx)
		if err != nil {
			return created, err
		} else if err := cmp.Or(checkCanExec(c, call.Param("id")), c.checkExecUser(tx, request.User)); err != nil {
			return created, err
		} else if _, err := parseDetachKeys(request.DetachKeys); err != nil {
			return created, refusal.Failed("Invalid escape keys (%s) provided", request.DetachKeys)
		}
		if request.User == "" {
			request.User = c.Config.User
		}
		x := execRecord{ID: tx.NewID(), Container: c.ID, Request: request}
		execs.Put(tx, x.ID, x)
		x.emit(tx, c, events.ActionExecCreate)
		return container.ExecCreateResponse{ID: x.ID}, nil
	})
}

func findExec(call *service.Call, tx *service.Tx) (execRecord, error) {
	x, ok := execs.Get(tx, call.Param("id"))
	if !ok || len(x.Request.Cmd) == 0 {
		return x, refusal.NotFound("No such exec instance: %s", call.Param("id"))
	}
	call.Annotate("containerId", x.Container)
	return x, nil
}

// findActiveExec also needs the exec's container to be running.
func findActiveExec(call *service.Call, tx *service.Tx) (x execRecord, c containerRecord, err error) {
	if x, err = findExec(call, tx); err != nil {
		return x, c, err
	}
	if c, err = findContainer(tx, x.Container); err != nil {
		return x, c, err
	}
	return x, c, checkCanExec(c, c.ID)
}

func startExec(call *service.Call) error {
	var options container.ExecStartRequest
	if err := decode(call, &options); err != nil {
		return err
	}
	var a *Attachment
	var x execRecord
	var stdin *io.PipeWriter
	var failure error // the real engine notices these only after its reply has begun
	err := mutate(call, func(tx *service.Tx) (err error) {
		var c containerRecord
		x, c, err = findActiveExec(call, tx)
		run := liveStateOf(tx).currentRun(c.ID)
		switch {
		case err != nil:
			return err
		case run == nil:
			return errNotRunning(c)
		case x.ExitCode != nil:
			failure = refusal.Conflict("exec command %s has already run", x.ID)
		case x.Running:
			failure = refusal.Conflict("exec command %s is already running", x.ID)
		}
		if !options.Detach {
			a = run.live.newAttachment(c.ID)
			a.stdout, a.stderr, a.raw = x.Request.AttachStdout, x.Request.AttachStderr, options.Tty
		}
		if failure != nil {
			return failure
		}
		x.emit(tx, c, events.ActionExecStart)
		var code int
		if code, failure = c.checkExecDir(tx, x.Request.WorkingDir); failure != nil {
			x.ExitCode = &code
		} else {
			x.Running, x.PID = true, run.newPID()
			tx.OnCommit(func() { stdin = run.startExecProcess(c, x, a) })
		}
		execs.Put(tx, x.ID, x)
		return nil
	})
	if a == nil {
		return cmp.Or(err, failure)
	}
	defer a.cancel()
	if failure != nil {
		a.stdout = true
		a.enqueue(output.Stdout, []byte(failure.Error()+"\r\n"))
		a.finish()
	}
	input, detached := discardedInput, new(atomic.Bool)
	if stdin != nil {
		input.receive, input.ended = func(data []byte) { _, _ = stdin.Write(data) }, func() { _ = stdin.Close() }
		defer func() {
			if !detached.Load() {
				input.ended()
			}
		}()
	}
	if stdin != nil && x.Request.Tty {
		input.detachKeys, _ = parseDetachKeys(x.Request.DetachKeys) // they were checked at the create
		input.detached = func() {
			detached.Store(true)
			emitLater(call.Instance, x.Container, events.ActionExecDetach, "execID", x.ID)
		}
	}
	conn, err := upgradeConnection(call, options.Tty, AttachOptions{})
	if err == nil {
		a.serve(conn, input)
	}
	return err
}

// startExecProcess starts the process of x. Its output goes to a, unless that is nil. The
// result writes to its stdin, or is nil if the exec has none.
func (run *containerRun) startExecProcess(c containerRecord, x execRecord, a *Attachment) (input *io.PipeWriter) {
	ctx, cancel := context.WithCancel(run.ctx)
	p := run.newProcess(ctx, c, x.PID, x.Request)
	p.setOutput(x.Request.Tty, func(stream output.Stream, data []byte) error {
		if a != nil {
			a.enqueue(stream, data)
			_ = a.waitUntilSent(ctx) // as on the engine, an exec outlives its client
		}
		return nil
	})
	var stdin *io.PipeReader
	if a != nil && x.Request.AttachStdin {
		stdin, input = io.Pipe()
		p.Stdin = inputReader{p, stdin}
	}
	context.AfterFunc(ctx, func() {
		if stdin != nil {
			_ = stdin.Close()
		}
		if a != nil {
			a.finish()
		}
	})
	run.spawnExec(p, func(code int) {
		defer cancel()                                                 // ends the output only after the exit code is stored, since clients read it next
		_ = run.update(func(tx *service.Tx, c containerRecord) error { // fails if the container's exit came first
			finishExec(tx, c, x, code)
			return nil
		})
	})
	return input
}

// spawnExec is spawn for a process that gets no signals.
func (run *containerRun) spawnExec(p *Process, exited func(code int)) {
	p.Signals = closedWith(p.ctx)
	run.spawn(p, exited)
}

func finishExec(tx *service.Tx, c containerRecord, x execRecord, code int) {
	x.Running, x.ExitCode = false, &code
	execs.Put(tx, x.ID, x)
	c.emit(tx, events.ActionExecDie, "execID", x.ID, "exitCode", strconv.Itoa(code))
}

// killExecs ends the execs that run, and forgets those that were never started.
func killExecs(tx *service.Tx, c containerRecord) {
	for id, x := range unfinishedExecs.All(tx, c.ID) {
		if x.Running {
			finishExec(tx, c, x, killedCode)
		} else {
			execs.Delete(tx, id)
		}
	}
}

func inspectExec(call *service.Call) error {
	x, err := findExec(call, call.View())
	if err != nil {
		return err
	}
	r, keys := x.Request, []byte{}
	if r.DetachKeys != "" {
		keys, _ = parseDetachKeys(r.DetachKeys) // they were checked at the create
	}
	return call.JSON(http.StatusOK, container.ExecInspectResponse{
		ID: x.ID, ContainerID: x.Container, Running: x.Running, ExitCode: x.ExitCode, Pid: x.PID, DetachKeys: keys,
		OpenStdin: r.AttachStdin, OpenStdout: r.AttachStdout, OpenStderr: r.AttachStderr,
		ProcessConfig: &container.ExecProcessConfig{Tty: r.Tty, Entrypoint: r.Cmd[0], Arguments: r.Cmd[1:], Privileged: &r.Privileged, User: r.User},
	})
}
