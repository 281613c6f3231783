//go:build unix

package run

// An open file never stands in the way here.
func isBusy(error) bool { return false }
