package emulator

import (
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// Scenario has the Docker controls of one namespace's main branch. Each is also
// an admin route. All are safe for concurrent use.
type Scenario struct{ admin *service.Admin }

// Daemon is the state of the emulated daemon.
type Daemon struct {
	// Available is false while every Engine API request is dropped. State is
	// kept, and the admin routes still answer.
	Available bool `json:"available"`
	// Rootless only changes what /info reports.
	Rootless bool `json:"rootless"`
}

// DaemonChange sets the fields of [Daemon] that are not nil.
type DaemonChange struct {
	Available *bool `json:"available"`
	Rootless  *bool `json:"rootless"`
}

// daemons has one record, under theDaemon, once it has been changed.
var daemons = service.NewCollection[Daemon]("docker-daemon")

const theDaemon = "daemon"

func daemonOf(tx *service.Tx) Daemon {
	d, changed := daemons.Get(tx, theDaemon)
	d.Available = d.Available || !changed
	return d
}

func (change DaemonChange) apply(tx *service.Tx) Daemon {
	d := daemonOf(tx)
	if change.Available != nil {
		d.Available = *change.Available
	}
	if change.Rootless != nil {
		d.Rootless = *change.Rootless
	}
	daemons.Put(tx, theDaemon, d)
	return d
}

// accept runs a change that makes a checkpoint.
func accept[T any](in *service.Instance, change func(*service.Tx) (T, error)) (result T, err error) {
	err = in.Update(func(tx *service.Tx) (err error) {
		tx.Accept()
		result, err = change(tx)
		return err
	})
	return result, err
}

// Daemon returns the daemon's state.
func (s Scenario) Daemon() Daemon { return daemonOf(s.admin.Instance().View()) }

// SetDaemon changes the daemon's state, and makes a checkpoint.
func (s Scenario) SetDaemon(change DaemonChange) error {
	_, err := setDaemon(s.admin.Instance(), change)
	return err
}

func setDaemon(in *service.Instance, change DaemonChange) (Daemon, error) {
	return accept(in, func(tx *service.Tx) (Daemon, error) { return change.apply(tx), nil })
}

// Completion is the outcome of [Scenario.Complete].
type Completion struct {
	ID       string `json:"id"`
	ExitCode int    `json:"exitCode"`
	// Removed is true if AutoRemove or a pending removal took the container.
	Removed bool `json:"removed"`
}

// Complete makes a running container exit, which answers the requests that wait
// for that, and makes a checkpoint. It kills a program, if there is one. The
// container is given by id, name or a prefix of its id.
func (s Scenario) Complete(container string, exitCode int) (Completion, error) {
	return complete(s.admin.Instance(), container, exitCode)
}

func complete(in *service.Instance, ref string, exitCode int) (Completion, error) {
	return accept(in, func(tx *service.Tx) (Completion, error) {
		c, err := findContainer(tx, ref)
		if err != nil {
			return Completion{}, err
		} else if !c.running() {
			return Completion{}, refusal.Conflict("container is not running")
		}
		exit(tx, c, exitCode)
		_, kept := containers.Get(tx, c.ID)
		return Completion{c.ID, exitCode, !kept}, nil
	})
}

// Termination is what has been asked of a container's present or last run.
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

func waits(in *service.Instance) int { return int(engines.Of(in).waits.Load()) }

// Restart says what a restart of the daemon does to running containers.
type Restart struct {
	// Containers must be [Preserve] or [Terminate].
	Containers RestartMode `json:"containers"`
	// ExitCode is for Terminate alone. The default is 137.
	ExitCode *int `json:"exitCode"`
}

// RestartMode is the fate of running containers in a [Restart].
type RestartMode string

const (
	// Preserve keeps containers running, with what has been asked of them.
	Preserve RestartMode = "preserve"
	// Terminate completes them, which applies pending removals and AutoRemove.
	Terminate RestartMode = "terminate"
)

// RestartDaemon cuts every wait and stream, makes the daemon available, and
// makes a checkpoint.
func (s Scenario) RestartDaemon(r Restart) error { return restartDaemon(s.admin.Instance(), r) }

func restartDaemon(in *service.Instance, r Restart) error {
	code := killedCode
	switch {
	case r.Containers != Preserve && r.Containers != Terminate:
		return refusal.Invalid("restart: containers must be %q or %q", Preserve, Terminate)
	case r.ExitCode != nil && r.Containers != Terminate:
		return refusal.Invalid("restart: exitCode needs containers to be %q", Terminate)
	case r.ExitCode != nil:
		code = *r.ExitCode
	}
	_, err := accept(in, func(tx *service.Tx) (Daemon, error) {
		tx.OnCommit(engineOf(tx).dropRequests)
		for _, c := range containers.All(tx) {
			if c.running() && r.Containers == Terminate {
				c.StopAsked, c.RestartAsked = true, false
				exit(tx, c, code)
			}
		}
		return DaemonChange{Available: new(true)}.apply(tx), nil
	})
	return err
}
