package inventory

import (
	"slices"
	"time"
)

// Database is one that we made on a shared server.
type Database struct {
	Name    string
	State   State
	Run     string    // the run that it ends with; empty for a template or spare that all runs share
	Changed time.Time // when it entered its state or, for a template, was last used
	Bytes   int64
	InUse   bool // the process that owns it is alive and connected
	// Template names the template that it is made from. The List script leaves it out.
	Template string
}

// Idle reports whether a server with these databases can be stopped: none is in use,
// leased or kept.
func Idle(databases []Database) bool {
	return !slices.ContainsFunc(databases, func(d Database) bool { return d.InUse || d.State == Leased || d.State == Kept })
}
