package emulator

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/moby/moby/api/types"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// logs holds each container's output, by its id.
var logs = service.NewCollection[output.Log]("docker-logs").Display(displayLog).Segments(output.Log.Segments)

func streamType(terminal bool) string {
	if terminal {
		return types.MediaTypeRawStream
	}
	return types.MediaTypeMultiplexedStream
}

func streamLogs(call *service.Call) error {
	printer := output.Printer{Stdout: boolParam(call, "stdout"), Stderr: boolParam(call, "stderr"), Timestamps: boolParam(call, "timestamps")}
	if !printer.Stdout && !printer.Stderr {
		return refusal.Invalid("Bad parameters: you must choose at least one stream")
	}
	var log output.Log
	var following *logFollower
	if err := call.Update(func(tx *service.Tx) error {
		c, err := requestedContainer(call, tx)
		switch {
		case err != nil:
			return err
		case c.deadOrRemoving():
			return refusal.Conflict("can not get logs from container which is dead or marked for removal")
		case c.Host.LogConfig.Type == "none":
			return service.Errorf(http.StatusNotImplemented, "configured logging driver does not support reading")
		}
		if printer.Since, printer.Until, err = timeRange(call); err != nil {
			return err
		}
		if boolParam(call, "details") {
			if printer.Details, err = c.logDetails(); err != nil {
				return err
			}
		}
		log, _ = logs.Get(tx, c.ID)
		printer.Raw = c.Config.Tty
		if boolParam(call, "follow") && c.up() {
			following = liveStateOf(tx).follow(c.ID, log)
		}
		return nil
	}); err != nil {
		return err
	}
	call.Header().Set("Content-Type", streamType(printer.Raw))
	chunks := log.After(0)
	if n, err := strconv.Atoi(call.Query().Get("tail")); err == nil && n >= 0 {
		chunks = output.Tail(chunks, n)
	}
	if following == nil {
		return printer.Print(call, chunks)
	}
	defer following.stop()
	ctx, cancel := untilContext(call, printer.Until)
	defer cancel()
	call.Flush()
	for last := false; ; {
		if err := printer.Print(call, chunks); err != nil || last {
			return err
		}
		call.Flush()
		seen := log.End()
		var err error
		if log, last, err = following.next(ctx); errors.Is(err, errUntilReached) {
			last = true
		} else if err != nil {
			return err
		}
		chunks = log.After(seen)
	}
}

// logFollower gives a "logs --follow" request the newest version of the log, until
// the container exits. Each version holds all earlier output, so a slow client
// loses no lines and does not block the program.
type logFollower struct {
	untilRestart context.Context
	log          atomic.Pointer[output.Log]
	changed      chan struct{}
	ended        <-chan struct{}
	stop         func()
}

func (live *liveState) follow(id string, log output.Log) *logFollower {
	live.mu.Lock()
	defer live.mu.Unlock()
	c := live.streamsLocked(id)
	f := &logFollower{untilRestart: live.untilRestart, changed: make(chan struct{}, 1), ended: c.closed}
	f.log.Store(&log)
	f.stop = func() {
		live.mu.Lock()
		defer live.mu.Unlock()
		delete(c.followers, f)
	}
	c.followers[f] = struct{}{}
	return f
}

func (live *liveState) notifyFollowers(id string, log output.Log) {
	live.mu.Lock()
	defer live.mu.Unlock()
	if c := live.streams[id]; c != nil {
		for f := range c.followers {
			f.log.Store(&log)
			select {
			case f.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (f *logFollower) next(ctx context.Context) (log output.Log, last bool, err error) {
	select {
	case <-f.changed:
	case <-f.ended:
		last = true
	case <-ctx.Done():
	case <-f.untilRestart.Done():
	}
	return *f.log.Load(), last, cmp.Or(context.Cause(f.untilRestart), context.Cause(ctx))
}
