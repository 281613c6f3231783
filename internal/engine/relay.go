package engine

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/sys/accept"
)

func anyPeer(netip.Addr) bool { return true }

// relay listens on the address on, and relays to server the connections of the peers that
// admit accepts. Containers reach it by name or, if that is empty, by the address.
func relay(on netip.Addr, name string, server netip.AddrPort, admit func(peer netip.Addr) bool) (Exposure, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(on, 0)))
	if err != nil {
		return Exposure{}, fmt.Errorf("the engine's containers would look for this process at %s: %w", on, err)
	}
	open, end := context.WithCancel(context.Background())
	var work sync.WaitGroup
	work.Go(func() {
		accept.Each(listener, func(conn *net.TCPConn) {
			if admit(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()) {
				work.Go(func() { accept.Relay(open, conn, server.String(), nil) })
			} else {
				_ = conn.Close()
			}
		})
	})
	exposure := direct(cmp.Or(name, on.String()), listener.Addr().(*net.TCPAddr).AddrPort().Port())
	exposure.Close = func(context.Context) error {
		end()
		defer work.Wait()
		return listener.Close()
	}
	return exposure, nil
}
