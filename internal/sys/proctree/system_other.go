//go:build unix && !linux && !darwin

package proctree

import (
	"errors"
	"syscall"
)

const adoptsOrphans = false

func prepareMonitor(*syscall.SysProcAttr) error {
	return errors.New("programs can be run only on Linux, macOS and Windows")
}

func processTable() []processInfo    { return nil }
func lookUp(int) (processInfo, bool) { return processInfo{}, false }
