// Package proctree runs a program so that neither it nor its descendants outlive this
// process, however this process dies. It signals only processes that it can prove to be
// among them.
//
// On Unix the program's parent is a monitor: a copy of this program, in a session of its
// own, that stops the tree when its pipe from this process closes. On Linux the monitor
// adopts the program's orphans, so no descendant can leave the tree. On macOS a descendant
// escapes if it both starts a new session and loses its parent before the tree is stopped.
//
// On Windows the tree is a job object, which the system ends when this process does.
package proctree

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

// killTimeout is how long killed processes get to disappear.
const killTimeout = 10 * time.Second

// Spec describes the program. Its standard input is empty.
type Spec struct {
	Path string   // absolute
	Args []string // without the program's name
	Env  []string // the whole environment; the last value of a name counts
	Dir  string   // by default, this process's working directory
	User *User    // by default, this process's user; Unix only
}

// User is who a program runs as. Only root can choose one.
type User struct{ UID, GID uint32 }

// Status is how a program ended.
type Status struct {
	// Code is the exit code or, as in a shell, 128 plus the number of Signal.
	Code int
	// Signal is the signal that ended the program, or 0.
	Signal syscall.Signal
}

// String returns a phrase such as "exited with code 3".
func (s Status) String() string {
	if s.Signal != 0 {
		return fmt.Sprintf("was ended by signal %d (%v)", int(s.Signal), s.Signal)
	}
	return fmt.Sprintf("exited with code %d", s.Code)
}

// Tree is a program and its descendants. Any goroutine may call its methods. Call
// [Tree.Stop] even if the program has exited.
type Tree struct {
	// PID is the program's process id.
	PID int

	exited chan struct{}
	status Status
	err    error // why the status is not known
	system
}

// Exited is closed when the program has exited, and all that it printed is in the output
// file. Its descendants may still be running.
func (t *Tree) Exited() <-chan struct{} { return t.exited }

// Wait blocks until [Tree.Exited] is closed, and returns how the program ended.
func (t *Tree) Wait() (Status, error) {
	<-t.exited
	return t.status, t.err
}

// HasExited reports whether [Tree.Exited] is closed.
func (t *Tree) HasExited() bool {
	select {
	case <-t.exited:
		return true
	default:
		return false
	}
}

// Signal sends sig to the program alone. If that has exited, it returns [os.ErrProcessDone].
func (t *Tree) Signal(sig os.Signal) error {
	number, ok := sig.(syscall.Signal)
	switch {
	case !ok:
		return fmt.Errorf("%v is not a signal of this system", sig)
	case t.HasExited():
		return os.ErrProcessDone
	}
	return t.signal(number)
}
