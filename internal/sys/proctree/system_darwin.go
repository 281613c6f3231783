package proctree

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// On macOS, launchd adopts every orphan.
const adoptsOrphans = false

func prepareMonitor(*syscall.SysProcAttr) error { return nil }

func processTable() (table []processInfo) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // after a failure, the next poll reads it again
	for i := range all {
		table = append(table, infoOf(&all[i]))
	}
	return table
}

func lookUp(pid int) (processInfo, bool) {
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return processInfo{}, false
	}
	return infoOf(p), true
}

func infoOf(p *unix.KinfoProc) processInfo {
	pid := int(p.Proc.P_pid)
	session, _ := unix.Getsid(pid) // -1 for a process that is gone
	return processInfo{identity{pid, p.Proc.P_starttime.Nano()}, int(p.Eproc.Ppid), session}
}
