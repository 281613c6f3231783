//go:build unix

package run

// On Unix, another process's open file never blocks an operation.
func isBusy(error) bool { return false }
