//go:build unix

package proctree

import (
	"syscall"
	"time"
)

// The messages between a tree's owner and its monitor are JSON.

// request is a message to the monitor. The first one is Start. Each gets one reply.
type request struct {
	Start  *encodedSpec
	Stop   bool
	Grace  time.Duration  // for Stop
	Signal syscall.Signal // sent to the program, if the request is neither Start nor Stop
}

// event is a message from the monitor.
type event struct {
	Kind   eventKind
	PID    int    // in the reply to Start
	Status Status // for programExited
	Error  string
}

type eventKind int

const (
	replied eventKind = iota
	programExited
	stopped // the last event. Its Error names any processes that could not be killed.
)

// encodedSpec is a [Spec] with its strings as bytes, because JSON would alter a string that
// is not UTF-8.
type encodedSpec struct {
	Path, Dir []byte
	Args, Env [][]byte
	User      *User
}

func (s Spec) encode() *encodedSpec {
	return &encodedSpec{Path: []byte(s.Path), Dir: []byte(s.Dir), Args: convertAll[[]byte](s.Args), Env: convertAll[[]byte](s.Env), User: s.User}
}

func (s *encodedSpec) decode() Spec {
	return Spec{Path: string(s.Path), Dir: string(s.Dir), Args: convertAll[string](s.Args), Env: convertAll[string](s.Env), User: s.User}
}

func convertAll[To, From string | []byte](texts []From) (converted []To) {
	for _, text := range texts {
		converted = append(converted, To(text))
	}
	return converted
}
