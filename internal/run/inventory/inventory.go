// Package inventory says what a shared database server holds: the states of its
// databases, the limits on them, and the scripts that list and drop them. Both the
// lease logic and the reaper use it, so it knows no engine and no dialect.
package inventory

// State is what a database is for. It is a stored format.
type State string

// The states of a database.
const (
	Building State = "building" // a template that is being migrated
	Template State = "template"
	Making   State = "making" // being cloned or created
	Spare    State = "spare"
	Leased   State = "leased"
	Used     State = "used" // waiting to be dropped or reset
	Kept     State = "kept" // kept for a failed test
	// Memo is a ledger's entry that has no database.
	Memo State = "memo"
)

// Adjective returns the word that describes a database in this state, as in "a spare database".
func (s State) Adjective() string {
	if s == Building || s == Making {
		return "unfinished"
	}
	return string(s)
}

// CanBeHandedOver reports whether any run may drop or recycle a database in this state,
// once the process that owns it has died.
func (s State) CanBeHandedOver() bool { return s == Making || s == Used }

// Scripts are the sh scripts by which a shared server is managed from inside
// its container, with the container's environment.
type Scripts struct {
	// Keep changes the state of the entry that has the run $1 and the name $2 from
	// leased to kept. Only that run's crash reporter needs it, so no label holds it.
	Keep string `json:"-"`
	// Reap drops each database, with its logins, whose entry in the ledger has the
	// run $1 and a state other than $2, and then deletes those entries. An entry
	// may have no name, or name a database that is missing or has sessions. Reap
	// first ends or awaits any statement by which the run is creating a database.
	// It exits with [LockedOutCode] if it cannot log in.
	//
	// If there is a Discard script, Reap ends by printing the remaining entries as
	// List does, but with the ledger's bytes as the size, and with the entry's
	// template as a seventh field.
	Reap string `json:"reap"`
	// List prints a line for each entry that has a name, with tabs between: the
	// name, state, run and stamp; the database's size in bytes; and 1 if the
	// entry's owner is alive, else 0. With no ledger yet, it prints nothing.
	List string `json:"list"`
	// Discard is for a dialect with templates. It gives the run $1 and the state
	// "used" to each entry whose name@stamp is in $2, a list of SQL strings.
	Discard string `json:"discard,omitempty"`
}

// LockedOutCode is the exit code of a script that the server does not let log in.
const LockedOutCode = 77

// ReapCommand returns the command that drops a run's databases, except the kept ones.
func (s Scripts) ReapCommand(run string) []string {
	return []string{"sh", "-c", s.Reap, "reap", run, string(Kept)}
}

// KeepCommand returns the command that keeps one of a run's leased databases.
func (s Scripts) KeepCommand(run, name string) []string {
	return []string{"sh", "-c", s.Keep, "keep", run, name}
}

// PruneCommand returns the command that drops all of a run's databases.
func (s Scripts) PruneCommand(run string) []string {
	return []string{"sh", "-c", s.Reap, "prune", run, "none"}
}
