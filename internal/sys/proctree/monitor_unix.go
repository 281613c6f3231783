//go:build unix

package proctree

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

const (
	monitorRole reexec.Role = "process-monitor"
	// orphanGrace is the time from SIGTERM to SIGKILL for a tree whose owner has died.
	orphanGrace = 500 * time.Millisecond
)

func init() { monitorRole.Serve(runMonitor) }

// monitor is the state of the monitor process. One goroutine both waits for children and
// signals the program, so the program's id cannot be reused between a check and a signal.
type monitor struct {
	events  *json.Encoder
	output  *outputPipe
	program int // 0 once it has exited
	members members
	killAt  time.Time // zero until the tree is being stopped
}

func runMonitor(args []string) error {
	files, err := reexec.PassedFiles(args)
	if err != nil {
		return err
	}
	requests := decodeRequests(files[0])
	m := &monitor{events: json.NewEncoder(files[1]), members: members{root: os.Getpid()}}
	childExited, interrupted := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(childExited, syscall.SIGCHLD)
	signal.Notify(interrupted, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)

	first, ok := <-requests
	if !ok {
		return nil
	}
	err = m.start(first.Start.decode(), files[2])
	if m.reply(err); err != nil {
		return nil
	}
	defer m.output.flush()
	var poll <-chan time.Time
	for {
		select {
		case r, ok := <-requests:
			switch {
			case !ok:
				requests = nil
				m.stopWithin(orphanGrace)
			case r.Stop:
				m.stopWithin(r.Grace)
				m.reply(nil)
			case m.program == 0:
				m.reply(os.ErrProcessDone)
			default:
				m.reply(syscall.Kill(m.program, r.Signal))
			}
		case <-interrupted:
			m.stopWithin(orphanGrace)
		case <-childExited:
		case <-poll:
		}
		if hasChildren := m.reap(); !m.killAt.IsZero() {
			if m.continueStop(hasChildren) {
				return nil
			}
			poll = time.After(20 * time.Millisecond)
		}
	}
}

// decodeRequests returns a channel that is closed when the pipe is.
func decodeRequests(pipe *os.File) <-chan request {
	requests := make(chan request)
	go func() {
		defer close(requests)
		for decoder := json.NewDecoder(pipe); ; {
			var r request
			if decoder.Decode(&r) != nil {
				return
			}
			requests <- r
		}
	}()
	return requests
}

// send ignores errors, since the tree must be stopped even if nobody is listening.
func (m *monitor) send(e event) { _ = m.events.Encode(e) }

func (m *monitor) reply(err error) {
	e := event{Kind: replied, PID: m.program}
	if err != nil {
		e.Error = err.Error()
	}
	m.send(e)
}

func (m *monitor) start(spec Spec, output *os.File) (err error) {
	// Its own group keeps a program that signals its group from reaching the monitor.
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if spec.User != nil {
		attributes.Credential = &syscall.Credential{Uid: spec.User.UID, Gid: spec.User.GID}
	}
	if err := prepareMonitor(attributes); err != nil {
		return err
	}
	var input *os.File
	if m.output, input, err = newOutputPipe(output); err != nil {
		return err
	}
	defer input.Close()
	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Env = append([]string{}, spec.Env...) // nil would mean the monitor's own
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = spec.Dir, input, input, attributes
	if err := cmd.Start(); err != nil {
		return err
	}
	m.program = cmd.Process.Pid
	return nil
}

// reap collects the children that have exited, and reports whether any child is left.
func (m *monitor) reap() (hasChildren bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		if pid == m.program {
			m.program = 0
			m.output.flush()
			e := event{Kind: programExited, Status: Status{Code: status.ExitStatus()}}
			if status.Signaled() {
				e.Status = Status{Code: 128 + int(status.Signal()), Signal: status.Signal()}
			}
			m.send(e)
		}
	}
}

// stopWithin begins to stop the tree, or shortens the grace period of a stop that has begun.
func (m *monitor) stopWithin(grace time.Duration) {
	if m.killAt.IsZero() {
		m.members.signal(syscall.SIGTERM, syscall.SIGCONT) // a paused process acts on SIGTERM only once it continues
	}
	if killAt := time.Now().Add(grace); m.killAt.IsZero() || killAt.Before(m.killAt) {
		m.killAt = killAt
	}
}

// continueStop kills the tree if its grace period is over, and reports whether the stop has ended.
func (m *monitor) continueStop(hasChildren bool) (ended bool) {
	if !hasChildren && (adoptsOrphans || len(m.members.list()) == 0) {
		m.send(event{Kind: stopped})
		return true
	}
	if time.Since(m.killAt) > killTimeout {
		m.send(event{Kind: stopped, Error: fmt.Sprintf("the processes %v could not be killed", m.members.list())})
		return true
	}
	if !time.Now().Before(m.killAt) {
		m.members.signal(syscall.SIGKILL)
	}
	return false
}
