package shell

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"mvdan.cc/sh/v3/syntax"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/signals"
)

// job is a command that runs in the background.
type job struct {
	pid      int
	cancel   func()
	killedBy atomic.Int64
	done     chan struct{}
	status   int // set before done is closed
}

// jobsKept is how many finished jobs a shell remembers for "wait".
const jobsKept = 1024

func (j *job) finished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (s *shell) startJob(stmt *syntax.Stmt) {
	j, sub := &job{done: make(chan struct{})}, s.subshell()
	sub.streams[0] = stream{reader: strings.NewReader("")}
	var err error
	j.pid, j.cancel, err = s.process.Container.Go(s.process.Args, func(ctx context.Context) {
		defer close(j.done)
		sub.ctx = ctx
		j.status = sub.run(func() { sub.statement(stmt) })
		if signal := j.killedBy.Load(); signal != 0 {
			j.status = signalled + int(signal)
		}
	})
	if err != nil {
		s.fatal("can't fork: %s", reason(err))
	}
	if len(s.jobs) >= jobsKept {
		s.jobs = slices.DeleteFunc(s.jobs, (*job).finished)
	}
	s.jobs, s.lastJob, s.status = append(s.jobs, j), j.pid, 0
}

// findJob takes a process id, or a job's number as in %1.
func (s *shell) findJob(pid string) *job {
	for i, j := range s.jobs {
		if pid == strconv.Itoa(j.pid) || pid == "%"+strconv.Itoa(i+1) {
			return j
		}
	}
	return nil
}

func (s *shell) wait(pids []string) (status int) {
	jobs := s.jobs
	if len(pids) > 0 {
		jobs = nil
		for _, pid := range pids {
			j := s.findJob(pid)
			if j == nil {
				return notFound
			}
			jobs = append(jobs, j)
		}
	}
	for _, j := range jobs {
		for !j.finished() {
			select {
			case <-j.done:
			case <-s.ctx.Done():
				panic(exit(killed))
			case signal := <-s.process.Signals:
				if number, trapped := s.handle(signal); trapped {
					return signalled + number
				}
			}
		}
		if len(pids) > 0 {
			status = j.status
		}
	}
	return status
}

// kill signals process 1 or a job of this shell. Any signal ends a job.
func (s *shell) kill(args []string) (status int) {
	name := "TERM"
	if len(args) > 1 && args[0] == "-s" {
		name, args = args[1], args[2:]
	} else if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, args = args[0][1:], args[1:]
	}
	signal, err := signals.Parse(name)
	if err != nil && name != "0" {
		s.warn("kill: %v", err)
		return 1
	}
	for _, pid := range args {
		switch j := s.findJob(pid); {
		case pid != "1" && j == nil:
			s.warn("kill: %v", notSupported("a process other than 1 and the shell's own jobs"))
			status = 1
		case j != nil && j.finished():
			s.warn("can't kill pid %s: No such process", pid)
			status = 1
		case signal == 0:
		case j != nil:
			j.killedBy.Store(int64(signal))
			j.cancel()
		case signal != signals.Kill: // which does not reach process 1 from inside its container
			s.process.Container.SignalMain(signal)
		}
	}
	return status
}

func (s *shell) trap(args []string) int {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 1 {
		args = []string{"-", args[0]}
	} else if len(args) == 0 {
		s.fatal("trap: %v", notSupported("listing traps"))
	}
	for _, name := range args[1:] {
		signal, err := signals.Parse(name)
		if err != nil && name != "0" && !strings.EqualFold(name, "EXIT") {
			s.warn("trap: %v", err)
			return 1
		}
		if s.traps[signal] = args[0]; args[0] == "-" {
			delete(s.traps, signal)
		}
	}
	return 0
}

// takeSignals runs the traps of the signals that have come during the last command.
func (s *shell) takeSignals() {
	for len(s.process.Signals) > 0 && !s.unwinding() {
		s.handle(<-s.process.Signals)
	}
}

// handle runs a signal's trap. As for any process 1, a signal with no trap does nothing.
func (s *shell) handle(signal os.Signal) (number int, trapped bool) {
	n, sent := signal.(syscall.Signal) // not sent if the channel was closed
	if trap := s.traps[int(n)]; sent && trap != "" {
		s.runTrap(trap)
		return int(n), true
	}
	return 0, false
}

func (s *shell) runTrap(script string) {
	status, outer := s.status, s.beforeTrap
	s.beforeTrap = &status
	s.runNested(s.parse(script))
	s.status, s.beforeTrap = status, outer
}
