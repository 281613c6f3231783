package emulator

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/loopback"
)

// resolve returns the ports of the container that host names, as this one sees it.
func (run *containerRun) resolve(host string) (*loopback.Stack, error) {
	tx := run.live.instance.View()
	self, ok := containers.Get(tx, run.containerID)
	address, _ := netip.ParseAddr(host)
	if !ok || host == "" || host == "localhost" || address.IsLoopback() || host == self.Config.Hostname {
		return &run.ports, nil
	}
	for _, own := range self.Endpoints {
		for id, c := range containersByEndpoint.All(tx, own.NetworkID) {
			for _, e := range c.Endpoints {
				named := slices.ContainsFunc(e.DNSNames, func(name string) bool {
					return strings.EqualFold(host, name) || strings.EqualFold(host, name+"."+e.Network)
				})
				if e.NetworkID != own.NetworkID || !named && (!address.IsValid() || address != e.IPAddress) {
					continue
				}
				if peer := run.live.currentRun(id); peer != nil {
					return &peer.ports, nil
				}
			}
		}
	}
	if address.IsValid() {
		return nil, syscall.EHOSTUNREACH
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}
