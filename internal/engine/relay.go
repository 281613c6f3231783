package engine

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"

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
	stop := accept.Serve(listener, func(ctx context.Context, conn *net.TCPConn) {
		if admit(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()) {
			accept.Relay(ctx, conn, server.String(), nil)
		} else {
			_ = conn.Close()
		}
	})
	exposure := direct(cmp.Or(name, on.String()), listener.Addr().(*net.TCPAddr).AddrPort().Port())
	exposure.Close = func(context.Context) error {
		stop()
		return nil
	}
	return exposure, nil
}
