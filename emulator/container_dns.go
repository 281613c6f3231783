package emulator

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/loopback"
)

// resolve returns the address that host has for this container, and the ports
// of the container there. Those are nil if no container has the address.
func (run *containerRun) resolve(host string) (netip.Addr, *loopback.Stack, error) {
	tx := run.live.instance.View()
	self, ok := containers.Get(tx, run.containerID)
	if !ok {
		return netip.Addr{}, nil, syscall.ENETDOWN
	}
	address, notAddress := netip.ParseAddr(host)
	if notAddress != nil {
		hosts, _ := self.view(tx, true).ReadFile("/etc/hosts") // a bind mount may hide it
		address = lookupHostsFile(string(hosts), host)
	}
	if !address.IsValid() && (host == "" || host == "localhost" || host == self.Config.Hostname) {
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if address.IsLoopback() || address.IsUnspecified() {
		return address, &run.ports, nil
	}
	for _, own := range self.Endpoints {
		name := own.linkTarget(host)
		for id, c := range containersByEndpoint.All(tx, own.NetworkID) {
			for _, e := range c.Endpoints {
				matches := address == e.IPAddress
				if !address.IsValid() {
					matches = e.answersTo(name)
				}
				if e.NetworkID != own.NetworkID || !matches {
					continue
				}
				if peer := run.live.currentRun(id); peer != nil {
					return e.IPAddress, &peer.ports, nil
				}
			}
		}
	}
	if address.IsValid() {
		return address, nil, nil
	}
	return address, nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}

func lookupHostsFile(hosts, name string) netip.Addr {
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 && slices.Contains(fields[1:], name) {
			address, _ := netip.ParseAddr(fields[0]) // a malformed line gives none
			return address
		}
	}
	return netip.Addr{}
}

func (e endpoint) answersTo(host string) bool {
	return slices.ContainsFunc(e.DNSNames, func(name string) bool {
		return strings.EqualFold(host, name) || strings.EqualFold(host, name+"."+e.Network)
	})
}

// linkTarget returns the container that one of the endpoint's links, which have
// the form container:alias, calls host. With no such link it returns host.
func (e endpoint) linkTarget(host string) string {
	for _, link := range e.Links {
		if target, alias, _ := strings.Cut(link, ":"); alias == host {
			return target
		}
	}
	return host
}
