//go:build unix

package proctree

import (
	"os"
	"strconv"
	"syscall"
)

// identity tells a process from a later one with the same id.
type identity struct {
	pid     int
	started int64 // in the system's own unit
}

func (id identity) String() string { return strconv.Itoa(id.pid) }

// exists reports whether the id still belongs to the same process.
func (id identity) exists() bool {
	now, ok := lookUp(id.pid)
	return ok && now.identity == id
}

// processInfo is a row of the system's process table.
type processInfo struct {
	identity
	parent, session int
}

// members finds the processes of a tree. Those are the monitor's children, the others in
// its session, those that were found earlier, and the descendants of all these.
type members struct {
	root  int // the monitor. While it lives, no other process or session can have its id.
	found map[identity]bool
}

// list returns the tree's processes, without the monitor.
func (m *members) list() (list []identity) {
	var queue []processInfo
	children := map[int][]processInfo{}
	for _, p := range processTable() {
		switch {
		case p.pid == m.root:
		case p.parent == m.root || p.session == m.root || m.found[p.identity]:
			queue = append(queue, p)
		default:
			children[p.parent] = append(children[p.parent], p)
		}
	}
	m.found = map[identity]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		// The table is not read in one step, so a parent's id may have been reused meanwhile.
		// It is the true parent if it is older than the child and still exists.
		p := queue[0]
		if m.found[p.identity] || !p.exists() {
			continue
		}
		list, m.found[p.identity] = append(list, p.identity), true
		for _, child := range children[p.pid] {
			if child.started >= p.started {
				queue = append(queue, child)
			}
		}
	}
	return list
}

// signal sends the signals to each of the tree's processes.
func (m *members) signal(signals ...syscall.Signal) {
	for _, id := range m.list() {
		// On Linux the handle is a pidfd, which keeps to the process that exists has checked.
		handle, _ := os.FindProcess(id.pid) // it never fails on Unix
		if id.exists() {
			for _, sig := range signals {
				_ = handle.Signal(sig) // a process that survives is reported when the stop times out
			}
		}
		_ = handle.Release()
	}
}
