package emulator

import (
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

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

// daemonRecords holds the daemon's state as one record, with the id daemonRecordID. The
// record exists only after a change.
var daemonRecords = service.NewCollection[Daemon]("docker-daemon")

const daemonRecordID = "daemon"

func daemonState(tx *service.Tx) Daemon {
	d, changed := daemonRecords.Get(tx, daemonRecordID)
	d.Available = d.Available || !changed
	return d
}

func (change DaemonChange) apply(tx *service.Tx) Daemon {
	d := daemonState(tx)
	if change.Available != nil {
		d.Available = *change.Available
	}
	if change.Rootless != nil {
		d.Rootless = *change.Rootless
	}
	daemonRecords.Put(tx, daemonRecordID, d)
	return d
}

// Daemon returns the daemon's state.
func (s Scenario) Daemon() Daemon { return daemonState(s.admin.Instance().View()) }

// SetDaemon changes the daemon's state, and makes a checkpoint.
func (s Scenario) SetDaemon(change DaemonChange) error {
	_, err := setDaemon(s.admin.Instance(), change)
	return err
}

func setDaemon(in *service.Instance, change DaemonChange) (Daemon, error) {
	return updateWithCheckpoint(in, func(tx *service.Tx) (Daemon, error) { return change.apply(tx), nil })
}

// Restart says what a restart of the daemon does to running containers.
type Restart struct {
	// Containers must be [Preserve] or [Terminate].
	Containers RestartMode `json:"containers"`
	// ExitCode is for Terminate alone. The default is 137.
	ExitCode *int `json:"exitCode"`
}

// RestartMode says what happens to running containers in a [Restart].
type RestartMode string

const (
	// Preserve keeps containers running. A stop or removal that is pending stays
	// so.
	Preserve RestartMode = "preserve"
	// Terminate makes them exit, which applies pending removals and AutoRemove.
	Terminate RestartMode = "terminate"
)

// RestartDaemon closes the connection of every wait and stream, makes the
// daemon available, and makes a checkpoint.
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
	_, err := updateWithCheckpoint(in, func(tx *service.Tx) (Daemon, error) {
		tx.OnCommit(liveStateOf(tx).dropRequests)
		for _, c := range containers.All(tx) {
			if c.running() && r.Containers == Terminate {
				recordFinalExit(tx, c, code)
			}
		}
		return DaemonChange{Available: new(true)}.apply(tx), nil
	})
	return err
}
