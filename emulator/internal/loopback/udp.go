package loopback

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
)

const (
	maxDatagram = 64 << 10
	// maxFlows bounds the clients that one published port remembers.
	maxFlows = 256
)

// packetConn is a UDP socket that is closed with its stack. port is 0 unless it
// is listening.
type packetConn struct {
	*net.UDPConn
	stack *Stack
	port  int
}

func (c *packetConn) Close() error {
	release(c.stack, &c.stack.packets, c.port, c)
	c.stack.disown(c)
	return c.UDPConn.Close()
}

// ListenPacket opens a UDP port of the container.
func (s *Stack) ListenPacket(port int) (net.PacketConn, error) {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(localhost, 0)))
	if err != nil {
		return nil, err
	}
	c := &packetConn{socket, s, port}
	if err := claim(s, &s.packets, "udp", port, c); err != nil {
		_ = socket.Close()
		return nil, err
	}
	if err := s.own(c); err != nil {
		return nil, err
	}
	return c, nil
}

func (s *Stack) dialUDP(to *Stack, port int) (net.Conn, error) {
	server := listenerOn(to, &to.packets, port)
	if server == nil {
		return nil, syscall.ECONNREFUSED
	}
	socket, err := net.DialUDP("udp", nil, server.LocalAddr().(*net.UDPAddr))
	if err != nil {
		return nil, err
	}
	c := &packetConn{UDPConn: socket, stack: s}
	if err := s.own(c); err != nil {
		return nil, err
	}
	return c, nil
}

func (s *Stack) publishUDP(host netip.AddrPort, port int) (uint16, error) {
	front, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(host))
	if err != nil {
		return 0, err
	}
	if err := s.own(front); err != nil {
		return 0, err
	}
	go s.relay(front, port)
	return front.LocalAddr().(*net.UDPAddr).AddrPort().Port(), nil
}

// relay gives each client a socket of its own toward the program, so that each
// reply can be sent to the right client.
func (s *Stack) relay(front *net.UDPConn, port int) {
	type flow struct {
		client netip.AddrPort
		server *packetConn
	}
	flows := map[flow]net.Conn{}
	var order []flow
	for buffer := make([]byte, maxDatagram); ; {
		n, client, err := front.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue
		}
		key := flow{client, listenerOn(s, &s.packets, port)}
		back := flows[key]
		if back == nil {
			if back, err = s.dialUDP(s, port); err != nil {
				continue
			}
			if len(order) == maxFlows {
				_ = flows[order[0]].Close()
				delete(flows, order[0])
				order = order[1:]
			}
			flows[key], order = back, append(order, key)
			go relayReplies(front, back, client)
		}
		_, _ = back.Write(buffer[:n]) // datagrams may be lost
	}
}

func relayReplies(front *net.UDPConn, back net.Conn, client netip.AddrPort) {
	for buffer := make([]byte, maxDatagram); ; {
		n, err := back.Read(buffer)
		if err != nil {
			return
		}
		_, _ = front.WriteToUDPAddrPort(buffer[:n], client) // datagrams may be lost
	}
}
