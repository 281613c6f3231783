package emulator

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// endpoint is a container's connection to a network. It is active, with an id
// and an address, while the container's program runs.
type endpoint struct {
	Network string // its name or, before the first start, as the client gave it
	network.EndpointSettings
	ChosenMAC bool `json:",omitempty"` // the client chose MacAddress, so it stays after an exit
}

// containersByEndpoint finds the containers that are active on a network. It
// has two kinds of key: a network's id, and an addressKey.
var containersByEndpoint = containers.Index(func(c containerRecord) (keys []string) {
	for _, e := range c.Endpoints {
		if e.EndpointID != "" {
			keys = append(keys, e.NetworkID, addressKey(e.NetworkID, e.IPAddress))
		}
	}
	return keys
})

func addressKey(networkID string, address netip.Addr) string {
	return networkID + "/" + address.String()
}

func newEndpoint(name string, given *network.EndpointSettings) endpoint {
	e := endpoint{Network: name}
	if given != nil {
		e.EndpointSettings = *given
		e.EndpointID, e.ChosenMAC = "", len(given.MacAddress) > 0
	}
	return e
}

func initialEndpoints(tx *service.Tx, c containerRecord, config *network.NetworkingConfig) (endpoints []endpoint) {
	mode := c.Host.NetworkMode
	if c.Config.NetworkDisabled || mode.IsContainer() {
		return nil
	}
	given := map[string]*network.EndpointSettings{string(mode): nil}
	if config != nil && len(config.EndpointsConfig) > 0 {
		given = config.EndpointsConfig
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		e := newEndpoint(name, given[name])
		if name == network.NetworkDefault {
			e.Network = network.NetworkBridge
		} else if n, err := findNetwork(tx, name); err == nil {
			e.Network = n.Name
		}
		if !slices.ContainsFunc(endpoints, func(other endpoint) bool { return other.Network == e.Network }) {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}

func (c containerRecord) networks() map[string]*network.EndpointSettings {
	all := make(map[string]*network.EndpointSettings, len(c.Endpoints))
	for _, e := range c.Endpoints {
		all[e.Network] = &e.EndpointSettings
	}
	return all
}

// endpointOn returns the index of the container's endpoint on n, or -1.
func (c containerRecord) endpointOn(n networkRecord) int {
	return slices.IndexFunc(c.Endpoints, func(e endpoint) bool { return e.Network == n.Name || e.EndpointID != "" && e.NetworkID == n.ID })
}

func (c containerRecord) dnsNames(aliases []string) []string {
	return unique(slices.Concat([]string{c.Name}, aliases, []string{shortID(c.ID), c.Config.Hostname}))
}

// unique keeps the first of equal names.
func unique(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

func (c *containerRecord) joinNetworks(tx *service.Tx) error {
	if c.Host.NetworkMode.IsContainer() {
		return refusal.NotModelled("sharing another container's network")
	}
	c.Endpoints = slices.Clone(c.Endpoints)
	for i := range c.Endpoints {
		ref := c.Endpoints[i].Network
		if spec.UserDefined(ref) { // a new network with the same name does not stand in for a removed one
			ref = cmp.Or(c.Endpoints[i].NetworkID, ref)
		}
		n, err := findNetwork(tx, ref)
		if err == nil {
			err = c.activate(tx, &c.Endpoints[i], n)
		}
		if err != nil {
			return service.Errorf(service.StatusOf(err), "failed to set up container networking: %w", err)
		}
	}
	return nil
}

func (c containerRecord) activate(tx *service.Tx, e *endpoint, n networkRecord) (err error) {
	if err := spec.ValidateEndpoint(n.Name, &e.EndpointSettings, n.IPAM.Config); err != nil {
		return err
	}
	e.Network, e.NetworkID, e.EndpointID = n.Name, n.ID, tx.NewID()
	if spec.UserDefined(n.Name) {
		e.DNSNames = c.dnsNames(e.Aliases)
	}
	if len(n.IPAM.Config) == 0 {
		return nil
	}
	pool := n.IPAM.Config[0]
	if e.IPAddress, err = n.allocate(tx, pool, e.IPAMConfig); err != nil {
		return err
	}
	if e.IPPrefixLen = pool.Subnet.Bits(); !n.Internal {
		e.Gateway = pool.Gateway
	}
	if !e.ChosenMAC {
		e.MacAddress = append(network.HardwareAddr{0x02, 0x42}, e.IPAddress.AsSlice()...)
	}
	return nil
}

// allocate returns the address that was asked for, or the lowest free one.
func (n networkRecord) allocate(tx *service.Tx, pool network.IPAMConfig, asked *network.EndpointIPAMConfig) (netip.Addr, error) {
	taken := func(address netip.Addr) bool {
		_, held := containersByEndpoint.Get(tx, addressKey(n.ID, address))
		return held || address == pool.Gateway || address == pool.Subnet.Addr() || !pool.Subnet.Contains(address.Next())
	}
	if asked != nil && asked.IPv4Address.IsValid() {
		if taken(asked.IPv4Address) {
			return netip.Addr{}, refusal.Forbidden("Address already in use")
		}
		return asked.IPv4Address, nil
	}
	within := cmp.Or(pool.IPRange, pool.Subnet).Masked()
	for address := cmp.Or(n.FirstFree, within.Addr()); within.Contains(address); address = address.Next() {
		if !taken(address) {
			if n.FirstFree != address {
				n.FirstFree = address
				networks.Put(tx, n.ID, n)
			}
			return address, nil
		}
	}
	return netip.Addr{}, refusal.Failed("no available IPv4 addresses on this network's address pools: %s (%s)", n.Name, n.ID)
}

func (c *containerRecord) leaveNetworks(tx *service.Tx) {
	c.Endpoints = slices.Clone(c.Endpoints)
	for i := range c.Endpoints {
		c.Endpoints[i].deactivate(tx)
	}
}

func (e *endpoint) deactivate(tx *service.Tx) {
	if n, ok := networks.Get(tx, e.NetworkID); ok && e.IPAddress.IsValid() && e.IPAddress.Less(n.FirstFree) {
		if pool := n.IPAM.Config; len(pool) > 0 && cmp.Or(pool[0].IPRange, pool[0].Subnet).Contains(e.IPAddress) {
			n.FirstFree = e.IPAddress
			networks.Put(tx, n.ID, n)
		}
	}
	e.EndpointID, e.IPAddress, e.Gateway, e.IPPrefixLen = "", netip.Addr{}, netip.Addr{}, 0
	if !e.ChosenMAC {
		e.MacAddress = nil
	}
}

func (c containerRecord) emitEndpoints(tx *service.Tx, action events.Action) {
	for _, e := range c.Endpoints {
		if n, ok := networks.Get(tx, e.NetworkID); ok {
			n.emit(tx, action, "container", c.ID)
		}
	}
}

// networked reports whether the container's endpoints are active.
func (c containerRecord) networked() bool {
	return !c.scripted() && c.up()
}

// changeEndpoints calls change with a container whose Endpoints it may edit,
// and then saves the container.
func changeEndpoints(call *service.Call, ref string, change func(*service.Tx, *containerRecord) error) error {
	return mutateAndReplyStatus(call, http.StatusOK, func(tx *service.Tx) error {
		c, err := findContainer(tx, ref)
		if err != nil {
			return err
		} else if c.deadOrRemoving() {
			return refusal.Failed("Container %s is marked for removal and cannot be connected or disconnected to the network", c.ID)
		}
		call.Annotate("containerId", c.ID)
		c.Endpoints = slices.Clone(c.Endpoints)
		err = change(tx, &c)
		c.save(tx)
		return err
	})
}

func connectNetwork(call *service.Call) error {
	var request network.ConnectRequest
	if err := decode(call, &request); err != nil {
		return err
	}
	return changeEndpoints(call, request.Container, func(tx *service.Tx, c *containerRecord) error {
		n, err := findNetwork(tx, call.Param("id"))
		if err != nil && c.running() {
			return err
		} else if err != nil { // for a stopped container, the engine checks the network only at the start
			n = networkRecord{Network: network.Network{Name: call.Param("id")}}
		}
		e := newEndpoint(n.Name, request.EndpointConfig)
		if err := cmp.Or(spec.ValidateEndpoint(n.Name, &e.EndpointSettings, n.IPAM.Config), c.checkJoin(n)); err != nil || c.endpointOn(n) >= 0 {
			return err
		}
		if c.networked() {
			if err := c.activate(tx, &e, n); err != nil {
				return err
			}
			n.emit(tx, events.ActionConnect, "container", c.ID)
		}
		c.Endpoints = append(c.Endpoints, e)
		return nil
	})
}

func (c containerRecord) checkJoin(n networkRecord) error {
	mode := c.Host.NetworkMode
	switch {
	case n.Name == network.NetworkHost && mode != network.NetworkHost:
		return refusal.Invalid("cannot connect container to host network - container must be created in host network mode")
	case c.endpointOn(n) >= 0 && c.running():
		return refusal.Forbidden("endpoint with name %s already exists in network %s", c.Name, n.Name)
	case c.endpointOn(n) >= 0:
		return nil
	case mode.IsContainer() || mode == network.NetworkHost:
		return refusal.Invalid("container sharing network namespace with another container or host cannot be connected to any other network")
	case len(c.Endpoints) > 0 && (n.Name == network.NetworkNone || c.Endpoints[0].Network == network.NetworkNone):
		return refusal.Invalid("container cannot be connected to multiple networks with one of the networks in private (none) mode")
	}
	return nil
}

func disconnectNetwork(call *service.Call) error {
	var request network.DisconnectRequest
	if err := decode(call, &request); err != nil {
		return err
	}
	return changeEndpoints(call, request.Container, func(tx *service.Tx, c *containerRecord) error {
		n, err := findNetwork(tx, call.Param("id"))
		if err != nil && c.running() && !request.Force {
			return err
		} else if err != nil {
			n = networkRecord{Network: network.Network{Name: call.Param("id")}}
		}
		i := c.endpointOn(n)
		switch {
		case i < 0 && c.running() && err == nil:
			return refusal.Failed("container %s is not connected to network %s", c.ID, n.Name)
		case i < 0:
			return refusal.Failed("container %s is not connected to the network %s", c.ID, n.Name)
		case c.running() && n.Name == network.NetworkHost:
			return refusal.Invalid("cannot disconnect container from host network - container was created in host network mode")
		case c.networked():
			c.Endpoints[i].deactivate(tx)
			n.emit(tx, events.ActionDisconnect, "container", c.ID)
		}
		c.Endpoints = slices.Delete(c.Endpoints, i, i+1)
		return nil
	})
}
