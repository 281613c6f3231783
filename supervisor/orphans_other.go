//go:build unix && !linux

package supervisor

import "syscall"

// Here the system's first process waits for orphans.
func adoptOrphans() {}

func groupLives(group int) bool { return syscall.Kill(-group, 0) == nil }
