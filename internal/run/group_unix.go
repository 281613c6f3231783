//go:build unix

package run

import "syscall"

func killGroup(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }
