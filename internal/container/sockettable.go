package container

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// sharesKernel matches the runtimes whose containers' sockets are this kernel's.
// Under gVisor or Kata the table is there, but stays empty.
var sharesKernel = regexp.MustCompile(`^(|oci|runc|crun|io\.containerd\.runc\.v\d+)$`)

// socketTable is the kernel's list of a container's TCP sockets on one port. The
// zero value is one that cannot be seen, as when the engine is on another kernel.
type socketTable struct {
	files []string
	port  uint16
}

func (s *Service) socketTable() socketTable {
	boot := s.currentBoot()
	if !sharesKernel.MatchString(boot.runtime) {
		return socketTable{}
	}
	process := fmt.Sprintf("/proc/%d/", boot.Pid)
	// A rootless engine's containers may have no control group of their own.
	groups, _ := os.ReadFile(process + "cgroup")
	if !strings.Contains(string(groups), s.ID) && engine.ContainerOf(strconv.Itoa(boot.Pid)) != s.ID {
		return socketTable{}
	}
	return socketTable{[]string{process + "net/tcp", process + "net/tcp6"}, s.ports[0].Num()}
}

// portSockets holds the local addresses of a port's sockets. An IPv6 socket that
// is used for IPv4 has an IPv4-mapped address.
type portSockets struct{ listening, connected []netip.Addr }

func (t socketTable) read() (sockets portSockets, visible bool) {
	const listenState = "0A"
	suffix := fmt.Sprintf(":%04X", t.port)
	for _, file := range t.files {
		table, _ := os.ReadFile(file) // a kernel may lack either
		visible = visible || len(table) > 0
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			if len(fields) < 4 || !strings.HasSuffix(fields[1], suffix) {
				continue
			}
			if addr := tableAddress(strings.TrimSuffix(fields[1], suffix)); fields[3] == listenState {
				sockets.listening = append(sockets.listening, addr)
			} else {
				sockets.connected = append(sockets.connected, addr)
			}
		}
	}
	return sockets, visible
}

// tableAddress reads an address as the kernel prints it: in hex, as 32-bit
// words in the machine's byte order.
func tableAddress(text string) netip.Addr {
	words, _ := hex.DecodeString(text) // what does not parse gives the zero address
	for i := 0; i+4 <= len(words); i += 4 {
		binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
	}
	addr, _ := netip.AddrFromSlice(words)
	return addr
}

// checkListening fails unless some listener might be reached from outside.
func (p portSockets) checkListening(port network.Port) error {
	switch {
	case len(p.listening) == 0:
		return fmt.Errorf("nothing listens on port %s in the container", port)
	case !slices.ContainsFunc(p.listening, func(a netip.Addr) bool { return !a.IsLoopback() }):
		return fmt.Errorf("the server listens on port %s of the container's loopback only; have it listen on 0.0.0.0", port)
	}
	return nil
}

func (p portSockets) listenOnAllIPv4() bool {
	return slices.ContainsFunc(p.listening, func(a netip.Addr) bool { return a.Unmap() == netip.IPv4Unspecified() })
}

// connectedOverIPv4 reports whether the server has accepted an IPv4 connection. It ignores
// the container's connections to its own 127.0.0.1, unless an IPv6 socket accepted one,
// which shows that the socket takes IPv4 too.
func (p portSockets) connectedOverIPv4() bool {
	return slices.ContainsFunc(p.connected, func(a netip.Addr) bool { return a.Is4In6() || a.Is4() && !a.IsLoopback() })
}

func (p portSockets) unreachable(port network.Port) error {
	return fmt.Errorf("the server listens on port %s of %v, which the published port did not reach; it forwards IPv4, not IPv6, so have the server listen on 0.0.0.0", port, p.listening)
}
