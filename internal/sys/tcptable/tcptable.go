// Package tcptable reads the Linux kernel's table of TCP sockets.
package tcptable

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"strings"
)

// Socket is one row of the table.
type Socket struct {
	// Addr is the local address. An IPv6 socket that is used for IPv4 has an IPv4-mapped one.
	Addr      netip.Addr
	Listening bool
	// Inode identifies the socket among a process's open files.
	Inode string
}

// Read returns the sockets with a local port, in the network namespace of the process pid.
// visible is false if there is no table to read, as on other systems.
func Read(pid int, port uint16) (sockets []Socket, visible bool) {
	const listenState = "0A"
	suffix := fmt.Sprintf(":%04X", port)
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, name)) // a kernel may lack either
		visible = visible || len(table) > 0
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) > 9 && strings.HasSuffix(fields[1], suffix) {
				sockets = append(sockets, Socket{parseAddr(strings.TrimSuffix(fields[1], suffix)), fields[3] == listenState, fields[9]})
			}
		}
	}
	return sockets, visible
}

// parseAddr reads an address as the kernel prints it: in hex, as 32-bit
// words in the machine's byte order.
func parseAddr(text string) netip.Addr {
	words, _ := hex.DecodeString(text) // what does not parse gives the zero address
	for i := 0; i+4 <= len(words); i += 4 {
		binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
	}
	addr, _ := netip.AddrFromSlice(words)
	return addr
}
