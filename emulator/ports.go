package emulator

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/loopback"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
)

// maxBindings limits the sockets that one container can make the emulator open.
const maxBindings = 1024

// publish opens the container's ports on the host, and records which it got.
func (c *containerRecord) publish(stack *loopback.Stack) error {
	at := slices.IndexFunc(c.Endpoints, func(e endpoint) bool { return e.IPAddress.IsValid() })
	if at < 0 {
		return nil
	}
	c.Ports = network.PortMap{}
	for port := range c.Config.ExposedPorts {
		c.Ports[port] = nil
	}
	for port := range c.Host.PortBindings {
		c.Ports[port] = nil
	}
	opened := 0
	for _, port := range spec.SortedPorts(c.Ports) {
		bindings := c.Host.PortBindings[port]
		if len(bindings) == 0 && c.Host.PublishAllPorts {
			bindings = []network.PortBinding{{}}
		}
		for _, asked := range bindings {
			if opened++; opened > maxBindings {
				return refusal.Invalid("Mockingbird: a container can publish at most %d ports", maxBindings)
			}
			got, err := bind(stack, port, asked)
			if err != nil && got.HostIP.IsValid() {
				return refusal.Failed("failed to set up container networking: driver failed programming external connectivity on endpoint %s (%s): %s",
					c.Name, c.Endpoints[at].EndpointID, bindFailure(got, err))
			} else if err != nil {
				return err
			}
			c.Ports[port] = append(c.Ports[port], got)
		}
	}
	return nil
}

// bind publishes one port. It always listens on loopback, even when the binding
// that it returns says 0.0.0.0. If listening fails, it returns the error
// together with the last binding that it tried. With any other error, the
// binding is zero.
func bind(stack *loopback.Stack, port network.Port, asked network.PortBinding) (got network.PortBinding, err error) {
	shown, actual := asked.HostIP, asked.HostIP
	switch {
	case !port.IsValid() || port.Proto() != network.TCP && port.Proto() != network.UDP:
		return got, refusal.NotModelled("publishing the port %s", port)
	case !shown.IsValid() || shown == netip.IPv4Unspecified():
		shown, actual = netip.IPv4Unspecified(), netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case shown == netip.IPv6Unspecified():
		actual = netip.IPv6Loopback()
	case !shown.IsLoopback():
		return got, refusal.NotModelled("publishing a port on %s, which is not a loopback address,", shown)
	}
	first, last, err := spec.HostPorts(asked)
	if err != nil {
		return got, err
	}
	for n := first; ; n++ {
		bound, err := stack.Publish(string(port.Proto()), netip.AddrPortFrom(actual, n), int(port.Num()))
		if err == nil || n == last {
			return network.PortBinding{HostIP: shown, HostPort: strconv.Itoa(int(max(bound, n)))}, err
		}
	}
}

func bindFailure(b network.PortBinding, err error) string {
	address := net.JoinHostPort(b.HostIP.String(), b.HostPort)
	if errors.Is(err, syscall.EADDRINUSE) {
		return "Bind for " + address + " failed: port is already allocated"
	}
	return "failed to bind host port " + address + ": " + err.Error()
}

func (c containerRecord) portSummaries() []container.PortSummary {
	summaries := []container.PortSummary{}
	for _, port := range spec.SortedPorts(c.Ports) {
		s := container.PortSummary{PrivatePort: port.Num(), Type: string(port.Proto())}
		if len(c.Ports[port]) == 0 {
			summaries = append(summaries, s)
		}
		for _, b := range c.Ports[port] {
			s.IP = b.HostIP
			s.PublicPort, _, _ = spec.HostPorts(b) // it was written by bind
			summaries = append(summaries, s)
		}
	}
	return summaries
}
