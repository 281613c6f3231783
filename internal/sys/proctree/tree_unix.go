//go:build unix

package proctree

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

// system is this process's connection to a tree's monitor.
type system struct {
	monitor       *exec.Cmd
	monitorErrors strings.Builder
	pipe          *os.File // closing it stops the tree

	mu       sync.Mutex // held from a request until its reply
	requests *json.Encoder
	replies  chan event

	ended  chan struct{} // closed when the monitor has exited
	endErr error
}

// Start starts a program, with its standard output and error going to output. The caller
// may close output afterwards. ctx bounds only the start.
func Start(ctx context.Context, spec Spec, output *os.File) (*Tree, error) {
	t := &Tree{exited: make(chan struct{}), system: system{replies: make(chan event, 1), ended: make(chan struct{})}}
	if err := t.startMonitor(output); err != nil {
		return nil, fmt.Errorf("starting the program's monitor: %w", err)
	}
	// The monitor first runs other packages' init functions, which may hang.
	keepMonitor := context.AfterFunc(ctx, func() { t.pipe.Close(); t.killMonitorAfter(time.Second) })
	reply, err := t.ask(request{Start: spec.encode()})
	if !keepMonitor() {
		err = context.Cause(ctx)
	}
	if err != nil {
		t.pipe.Close()
		<-t.ended
		return nil, err
	}
	t.PID = reply.PID
	return t, nil
}

func (t *Tree) killMonitorAfter(wait time.Duration) {
	select {
	case <-t.ended:
	case <-time.After(wait):
		_ = t.monitor.Process.Kill() // it may have just exited
	}
}

func (t *Tree) startMonitor(output *os.File) (err error) {
	requestsIn, requests, err1 := os.Pipe()
	events, eventsOut, err2 := os.Pipe()
	defer func() {
		requestsIn.Close()
		eventsOut.Close()
		if err != nil {
			requests.Close()
			events.Close()
		}
	}()
	t.monitor, err = monitorRole.Command()
	if err := errors.Join(err1, err2, err); err != nil {
		return err
	}
	if err := reexec.PassFiles(t.monitor, requestsIn, eventsOut, output); err != nil {
		return err
	}
	t.monitor.Stderr = &t.monitorErrors
	if err := t.monitor.Start(); err != nil {
		return err
	}
	t.pipe, t.requests = requests, json.NewEncoder(requests)
	go t.listen(events)
	return nil
}

// listen reads the monitor's events until the monitor exits.
func (t *Tree) listen(events *os.File) {
	defer close(t.ended)
	defer t.pipe.Close()
	defer events.Close()
	treeStopped := false
	for decoder := json.NewDecoder(events); ; {
		var e event
		if decoder.Decode(&e) != nil {
			break
		}
		switch e.Kind {
		case replied:
			t.replies <- e
		case programExited:
			t.status = e.Status
			close(t.exited)
		case stopped:
			if treeStopped = true; e.Error != "" {
				t.endErr = errors.New(e.Error)
			}
		}
	}
	close(t.replies)
	if !treeStopped {
		// The monitor's id is not reused before the Wait below, so its session is still ours.
		(&members{root: t.monitor.Process.Pid}).signal(syscall.SIGKILL)
	}
	if err := t.monitor.Wait(); err != nil {
		t.endErr = fmt.Errorf("the program's monitor died, so processes that left its session may still be running: %w\n%s", err, &t.monitorErrors)
	}
	if !t.HasExited() {
		t.err = errors.Join(errors.New("the program's exit status is not known"), t.endErr)
		close(t.exited)
	}
}

// ask sends a request, and waits for the reply.
func (t *Tree) ask(r request) (event, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.requests.Encode(r) // this fails only if the monitor is ending, which closes replies
	reply, ok := <-t.replies
	switch {
	case !ok:
		<-t.ended
		return reply, cmp.Or(t.endErr, os.ErrProcessDone)
	case reply.Error == os.ErrProcessDone.Error():
		return reply, os.ErrProcessDone
	case reply.Error != "":
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

func (t *Tree) signal(sig syscall.Signal) error {
	_, err := t.ask(request{Signal: sig})
	return err
}

// Stop sends SIGTERM to every process of the tree, and SIGKILL to those that are left after
// grace. It returns when all are gone, and may be repeated. If ctx ends first, the rest of
// grace is cut short.
func (t *Tree) Stop(ctx context.Context, grace time.Duration) error {
	defer context.AfterFunc(ctx, func() { t.pipe.Close() })()
	_, _ = t.ask(request{Stop: true, Grace: grace}) // the monitor may have ended already
	<-t.ended
	return t.endErr
}
