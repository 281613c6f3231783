package emulator

import (
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// Scenario has the Docker controls of one namespace's main branch. Each is also
// an admin route. All are safe for concurrent use.
type Scenario struct{ admin *service.Admin }

// updateWithCheckpoint runs change as a transaction that makes a checkpoint.
func updateWithCheckpoint[T any](in *service.Instance, change func(*service.Tx) (T, error)) (result T, err error) {
	err = in.Update(func(tx *service.Tx) (err error) {
		tx.Accept()
		result, err = change(tx)
		return err
	})
	return result, err
}

// Completion is the outcome of [Scenario.Complete].
type Completion struct {
	ID       string `json:"id"`
	ExitCode int    `json:"exitCode"`
	// Removed is true if the container was then removed, by AutoRemove or by a
	// pending removal.
	Removed bool `json:"removed"`
}

// Complete makes a running container exit, which answers the requests that wait
// for that, and makes a checkpoint. It kills a program, if there is one. The
// container is given by id, name or a prefix of its id.
func (s Scenario) Complete(container string, exitCode int) (Completion, error) {
	return complete(s.admin.Instance(), container, exitCode)
}

func complete(in *service.Instance, ref string, exitCode int) (Completion, error) {
	return updateWithCheckpoint(in, func(tx *service.Tx) (Completion, error) {
		c, err := findContainer(tx, ref)
		if err != nil {
			return Completion{}, err
		} else if !c.running() {
			return Completion{}, refusal.Conflict("container is not running")
		}
		recordExit(tx, c, exitCode)
		_, kept := containers.Get(tx, c.ID)
		return Completion{c.ID, exitCode, !kept}, nil
	})
}

// Termination is the stop, kill or removal that clients have requested during a
// container's current or last run.
type Termination struct {
	// Request is the last one that was accepted, or nil.
	Request        *TerminationRequest `json:"request"`
	RemovalPending bool                `json:"removalPending"`
}

// Termination returns the last stop, kill or forced removal that a container accepted.
func (s Scenario) Termination(container string) (Termination, error) {
	return termination(s.admin.Instance(), container)
}

func termination(in *service.Instance, ref string) (Termination, error) {
	c, err := findContainer(in.View(), ref)
	t := Termination{RemovalPending: c.RemovalAsked}
	if c.Request != nil {
		if t.Request = new(*c.Request); t.Request.Timeout != nil {
			t.Request.Timeout = new(*c.Request.Timeout)
		}
	}
	return t, err
}

// Waits returns the number of wait, stop, restart, kill and removal requests
// that are held until a container exits.
func (s Scenario) Waits() int { return waits(s.admin.Instance()) }

func waits(in *service.Instance) int { return int(liveStates.Of(in).waits.Load()) }
