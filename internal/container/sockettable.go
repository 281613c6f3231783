package container

import (
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/sys/tcptable"
)

// sharesKernel matches the runtimes whose containers' sockets are this kernel's.
// Under gVisor or Kata the table is there, but stays empty.
var sharesKernel = regexp.MustCompile(`^(|oci|runc|crun|io\.containerd\.runc\.v\d+)$`)

// socketTable is the kernel's list of a container's TCP sockets on one port. The
// zero value is one that cannot be seen, as when the engine is on another kernel.
type socketTable struct {
	pid  int
	port uint16
}

func (s *Service) socketTable() socketTable {
	boot := s.currentBoot()
	if !sharesKernel.MatchString(boot.runtime) || s.engine.Kubernetes() {
		return socketTable{}
	}
	// A rootless engine's containers may have no control group of their own.
	groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", boot.Pid))
	if !strings.Contains(string(groups), s.ID) && engine.ContainerOf(strconv.Itoa(boot.Pid)) != s.ID {
		return socketTable{}
	}
	return socketTable{boot.Pid, s.ports[0].Num()}
}

// portSockets holds the local addresses of a port's sockets. An IPv6 socket that
// is used for IPv4 has an IPv4-mapped address.
type portSockets struct{ listening, connected []netip.Addr }

func (t socketTable) read() (sockets portSockets, visible bool) {
	all, visible := tcptable.Read(t.pid, t.port) // no process has the zero value's id
	for _, s := range all {
		if s.Listening {
			sockets.listening = append(sockets.listening, s.Addr)
		} else {
			sockets.connected = append(sockets.connected, s.Addr)
		}
	}
	return sockets, visible
}

// checkListening fails unless some listener might be reached from outside.
func (p portSockets) checkListening(port network.Port) error {
	switch {
	case len(p.listening) == 0:
		return fmt.Errorf("nothing listens on port %s in the container", port)
	case !slices.ContainsFunc(p.listening, func(a netip.Addr) bool { return !a.IsLoopback() }):
		return errLoopbackOnly(port)
	}
	return nil
}

func errLoopbackOnly(port network.Port) error {
	return fmt.Errorf("the server listens on port %s of the container's loopback only; have it listen on 0.0.0.0", port)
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
