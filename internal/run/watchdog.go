package run

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

// The watchdog is this same program, started again. It reads lines from its
// parent until the pipe closes, and then reaps.
const (
	watchdogRole reexec.Role = "watchdog"

	readyLine   = "zukhruf watchdog ready"
	groupLine   = "group %d"   // kill this process group first; 0 for none
	blockedLine = "blocked %t" // see [Run.BlockHandover]
	dismissLine = "dismiss"    // the parent has dealt with the run

	watchdogStartTimeout = time.Minute
	reapTimeout          = 10 * time.Minute
)

func init() { watchdogRole.Serve(func(args []string) error { return watch(args[0]) }) }

type watchdog struct{ pipe *os.File }

// startWatchdog returns once the watchdog has said that it is ready.
func startWatchdog(dir string) (_ *watchdog, err error) {
	stdin, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	defer func() {
		if err != nil {
			_ = pipe.Close()
		}
	}()
	replies, output, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer replies.Close()
	if err := errors.Join(watchdogRole.Orphan(stdin, output, dir), output.Close()); err != nil {
		return nil, err
	}
	_ = replies.SetReadDeadline(time.Now().Add(watchdogStartTimeout)) // Windows pipes have none
	return &watchdog{pipe}, awaitReady(replies)
}

// awaitReady reads until the ready line. It skips whatever other packages print as they
// initialise.
func awaitReady(replies io.Reader) error {
	var said strings.Builder
	for lines := bufio.NewReader(replies); ; {
		line, err := lines.ReadString('\n')
		if strings.HasSuffix(line, readyLine+"\n") {
			return nil
		}
		said.WriteString(line)
		if err != nil {
			return fmt.Errorf("it never became ready (%w); it printed: %s", err, said.String())
		}
	}
}

// tell sends the watchdog a line. If the watchdog has died, the error is ignored, because
// a later run's recovery does its job.
func (w *watchdog) tell(line string) { _, _ = fmt.Fprintln(w.pipe, line) }

func watch(dir string) error {
	signal.Ignore(syscall.SIGPIPE) // nobody reads its output once it is ready
	// A closing terminal or a cancelled job may signal the whole control group, so these
	// signals are caught and dropped. With signal.Ignore, ssh would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	record, err := read(dir)
	if err != nil {
		return err
	}
	fmt.Println(readyLine)
	group, blocked := 0, true
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if lines.Text() == dismissLine {
			return nil
		}
		_, _ = fmt.Sscanf(lines.Text(), groupLine, &group)
		_, _ = fmt.Sscanf(lines.Text(), blockedLine, &blocked)
	}
	if group > 0 {
		killGroup(group)
	}
	// A failure is tried again, so that one refused request or lost reply leaves nothing behind.
	offer := !blocked
	return async.Timebox(context.Background(), func(context.Context) error {
		offeredAny, err := record.reapWhenFree(offer)
		offer = false // only the first attempt waits for a successor
		if offeredAny {
			time.Sleep(handoverTime)
			_, err = record.reapWhenFree(false)
		}
		return err
	}, async.Options{Timeout: -1, Attempts: 4, Interval: 100 * time.Millisecond, Backoff: 4})
}

// reapWhenFree waits for the record's lock, and reaps the run. With offer, it leaves the
// run's databases to a successor for now, and reports whether it did.
func (r Record) reapWhenFree(offer bool) (offeredAny bool, err error) {
	// The pipe can close before the lock is free, and other processes of the run may live on.
	lock := layout.Lock(r.Dir)
	if err := lock.Lock(); err != nil {
		return false, ignoreMissing(err)
	}
	defer lock.Close()
	if offer {
		offeredAny, err = r.offerDatabases()
	}
	return offeredAny, errors.Join(err, r.reapEnded(reapTimeout, lock))
}

// reapEnded reaps a run that has just ended. While the engine may still finish a create,
// it tries again, for at most retryFor.
func (r Record) reapEnded(retryFor time.Duration, lock *flock.Flock) error {
	ended := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), reapTimeout)
	defer cancel()
	return async.Timebox(ctx, func(context.Context) error {
		err := r.reap(ctx, lock, &Batch{only: r.ID, ended: ended})
		if errors.Is(err, ErrCreatePending) {
			return err
		}
		return async.Permanent(err)
	}, async.Options{Timeout: retryFor, Interval: 50 * time.Millisecond, Backoff: 1.2, MaxInterval: 500 * time.Millisecond})
}

// KillGroupOnDeath tells the watchdog to kill a process group if this process dies first.
// A group of 0 cancels that.
func (r *Run) KillGroupOnDeath(group int) { r.watchdog.tell(fmt.Sprintf(groupLine, group)) }

// End reaps a run that this process began, once its other processes are gone. If a create
// is still pending after a second, End leaves the rest to the watchdog.
func (r *Run) End() error {
	defer r.watchdog.pipe.Close()
	lock := r.awaitReporters()
	defer lock.Close()
	err := r.reapEnded(time.Second, lock)
	if errors.Is(err, ErrCreatePending) {
		return nil
	}
	r.watchdog.tell(dismissLine)
	return err
}
