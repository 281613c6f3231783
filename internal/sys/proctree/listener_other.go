//go:build !linux

package proctree

// OutsiderListens reports false, since only Linux shows which process holds a socket.
func (t *Tree) OutsiderListens(uint16) bool { return false }
