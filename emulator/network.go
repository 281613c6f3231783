package emulator

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

type networkRecord struct {
	network.Network
	// FirstFree is where the search for a free address starts. All addresses below it
	// are taken.
	FirstFree netip.Addr `json:"Search,omitzero"`
}

var (
	networks       = service.NewCollection[networkRecord]("docker-networks")
	networksByName = networks.Index(func(n networkRecord) []string { return []string{n.Name} })
)

var defaultBridgeSubnet = netip.MustParsePrefix("172.17.0.0/16")

func addPredefinedNetworks(tx *service.Tx) {
	for _, kind := range [][2]string{{network.NetworkNone, "null"}, {network.NetworkHost, "host"}, {network.NetworkBridge, "bridge"}} {
		n := network.Network{
			Name: kind[0], ID: stableID("network " + kind[0]), Created: presetCreationTime, Scope: "local", Driver: kind[1], EnableIPv4: true,
			IPAM: network.IPAM{Driver: "default"}, Options: map[string]string{}, Labels: map[string]string{},
		}
		if n.Name == network.NetworkBridge {
			n.IPAM.Config = []network.IPAMConfig{{Subnet: defaultBridgeSubnet, Gateway: defaultBridgeSubnet.Addr().Next()}}
			n.Options["com.docker.network.bridge.default_bridge"] = "true"
		}
		networks.Put(tx, n.ID, networkRecord{Network: n})
	}
}

// findNetwork looks for a full id, then a name, then a unique prefix of an id.
func findNetwork(tx *service.Tx, ref string) (networkRecord, error) {
	n, ok := networks.Get(tx, ref)
	if !ok {
		n, ok = networksByName.Get(tx, ref)
	}
	if ok {
		return n, nil
	}
	matches := 0
	for _, n = range networks.Prefix(tx, ref) {
		matches++
	}
	switch {
	case matches == 0:
		return n, refusal.NotFound("network %s not found", ref)
	case matches > 1:
		return n, refusal.Invalid("network %s is ambiguous (%d matches found based on ID prefix)", ref, matches)
	}
	return n, nil
}

func (n networkRecord) emit(tx *service.Tx, action events.Action, details ...string) {
	emit(tx, event{Type: events.NetworkEventType, Action: action, ID: n.ID, Details: append(details, "name", n.Name, "type", n.Driver)})
}

func (n networkRecord) inUse(tx *service.Tx) bool {
	_, used := containersByEndpoint.Get(tx, n.ID)
	return used
}

func createNetwork(call *service.Call) error {
	var r network.CreateRequest
	if err := decode(call, &r); err != nil {
		return err
	}
	if apiBefore(call, "1.48") {
		r.EnableIPv4 = nil
	}
	n := networkRecord{Network: network.Network{
		Name: r.Name, Scope: "local", Driver: cmp.Or(r.Driver, "bridge"), EnableIPv4: true, Internal: r.Internal, Attachable: r.Attachable,
		IPAM: *cmp.Or(r.IPAM, &network.IPAM{}), Options: orEmpty(r.Options), Labels: orEmpty(r.Labels),
	}}
	n.IPAM.Driver = cmp.Or(n.IPAM.Driver, "default")
	if err := checkNetwork(r, n); err != nil {
		return err
	}
	return mutateAndReply(call, http.StatusCreated, func(tx *service.Tx) (created network.CreateResponse, err error) {
		if _, taken := networksByName.Get(tx, n.Name); taken {
			return created, refusal.Conflict("network with name %s already exists", n.Name)
		}
		if n.IPAM.Config, err = assignPools(tx, n.IPAM.Config); err != nil {
			return created, err
		}
		n.ID, n.Created = tx.NewID(), tx.Now()
		networks.Put(tx, n.ID, n)
		n.emit(tx, events.ActionCreate)
		call.Annotate("networkId", n.ID)
		return network.CreateResponse{ID: n.ID}, nil
	})
}

func orEmpty(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

func checkNetwork(r network.CreateRequest, n networkRecord) error {
	switch {
	case !spec.UserDefined(n.Name):
		return refusal.Forbidden("operation is not permitted on predefined %s network ", n.Name)
	case n.Driver == "overlay":
		return refusal.Forbidden("%s", `This node is not a swarm manager. Use "docker swarm init" or "docker swarm join" to connect this node to swarm and try again.`)
	case strings.TrimSpace(n.Name) == "":
		return refusal.Invalid("invalid name: name is empty")
	case n.Driver == "host" || n.Driver == "null":
		return refusal.Forbidden("only one instance of %q network is allowed", n.Driver)
	case n.Driver == "macvlan" || n.Driver == "ipvlan":
		return refusal.NotModelled("the network driver %s", n.Driver)
	case n.Driver != "bridge":
		return refusal.NotFound("plugin %q not found", n.Driver)
	case r.Ingress:
		return refusal.Forbidden("Ingress network can only be global scope network")
	case r.Scope == "swarm":
		return refusal.Forbidden("cannot create a swarm scoped network when swarm is not active")
	case r.EnableIPv6 != nil && *r.EnableIPv6, r.EnableIPv4 != nil && !*r.EnableIPv4,
		slices.ContainsFunc(n.IPAM.Config, func(p network.IPAMConfig) bool { return p.Subnet.Addr().Is6() }):
		return refusal.NotModelled("an IPv6 network")
	case r.ConfigOnly || r.ConfigFrom != nil && r.ConfigFrom.Network != "":
		return refusal.NotModelled("a configuration-only network")
	}
	return spec.ValidatePools(n.IPAM.Config)
}

func inspectNetwork(call *service.Call) error {
	if text := call.Query().Get("verbose"); text != "" {
		if _, err := strconv.ParseBool(text); err != nil {
			return refusal.Invalid("invalid value for verbose: %s: %v", text, err)
		}
	}
	tx := call.View()
	n, err := findNetwork(tx, call.Param("id"))
	if scope := call.Query().Get("scope"); err == nil && scope != "" && scope != n.Scope {
		err = refusal.NotFound("network %s not found", call.Param("id"))
	}
	if err != nil {
		return err
	}
	view := network.Inspect{Network: n.Network, Containers: map[string]network.EndpointResource{}}
	for id, c := range containersByEndpoint.All(tx, n.ID) {
		e := c.Endpoints[c.endpointOn(n)]
		view.Containers[id] = network.EndpointResource{
			Name: c.Name, EndpointID: e.EndpointID, MacAddress: e.MacAddress, IPv4Address: netip.PrefixFrom(e.IPAddress, e.IPPrefixLen),
		}
	}
	if !apiBefore(call, "1.52") {
		view.Status = &network.Status{}
		for _, p := range n.IPAM.Config {
			const reserved = 3 // the subnet's own address, the gateway and broadcast
			size, used := uint64(1)<<max(32-p.Subnet.Bits(), 0), uint64(reserved+len(view.Containers))
			view.Status.IPAM.Subnets = network.SubnetStatuses{p.Subnet: {IPsInUse: used, DynamicIPsAvailable: size - min(used, size)}}
		}
	}
	return call.JSON(http.StatusOK, view)
}

func listNetworks(call *service.Call) error {
	set, err := filters.Parse(call.Query().Get("filters"), "dangling", "driver", "id", "label", "name", "scope", "type")
	if err != nil {
		return err
	}
	dangling, err := set.Bool("dangling", false)
	if len(set["dangling"]) > 1 {
		return refusal.Invalid(`got more than one value for filter key "dangling"`)
	} else if err != nil {
		return refusal.Invalid(`invalid value for filter 'dangling', must be "true" (or "1"), or "false" (or "0")`)
	}
	for _, kind := range set["type"] {
		if kind != "builtin" && kind != "custom" {
			return refusal.Failed("invalid filter: 'type'='%s'", kind)
		}
	}
	tx, named, identified := call.View(), set.Pattern("name"), set.Pattern("id")
	list := []network.Summary{}
	for _, n := range networks.All(tx) {
		custom := spec.UserDefined(n.Name)
		if set.Labels(n.Labels) && named(n.Name) && identified(n.ID) && set.Exact("driver", n.Driver) && set.Exact("scope", n.Scope) &&
			set.Any("type", func(kind string) bool { return custom == (kind == "custom") }) &&
			(set["dangling"] == nil || dangling == (custom && !n.inUse(tx))) {
			list = append(list, network.Summary{Network: n.Network})
		}
	}
	return call.JSON(http.StatusOK, list)
}

func deleteNetwork(call *service.Call) error {
	return mutateAndReplyStatus(call, http.StatusNoContent, func(tx *service.Tx) error {
		n, err := findNetwork(tx, call.Param("id"))
		if err != nil {
			return err
		} else if !spec.UserDefined(n.Name) {
			return refusal.Forbidden("%s is a pre-defined network and cannot be removed", n.Name)
		}
		var active []string
		for _, c := range containersByEndpoint.All(tx, n.ID) {
			active = append(active, fmt.Sprintf("name:%q id:%q", c.Name, shortID(c.Endpoints[c.endpointOn(n)].EndpointID)))
		}
		if len(active) > 0 {
			return refusal.Forbidden("error while removing network: network %s has active endpoints (%s)", n.Name, strings.Join(active, ", "))
		}
		call.Annotate("networkId", n.ID)
		n.remove(tx)
		return nil
	})
}

func (n networkRecord) remove(tx *service.Tx) {
	networks.Delete(tx, n.ID)
	n.emit(tx, events.ActionDestroy)
}

func pruneNetworks(call *service.Call) error {
	set, err := filters.Parse(call.Query().Get("filters"), "label", "label!", "until")
	if err != nil {
		return err
	}
	return mutateAndReply(call, http.StatusOK, func(tx *service.Tx) (report network.PruneReport, err error) {
		prunable, err := set.Prunable(tx.Now())
		if err != nil {
			return report, err
		}
		for _, n := range networks.All(tx) {
			if spec.UserDefined(n.Name) && !n.inUse(tx) && prunable(n.Created, n.Labels) {
				report.NetworksDeleted = append(report.NetworksDeleted, n.Name)
				n.remove(tx)
			}
		}
		emitPrune(tx, events.NetworkEventType, 0)
		return report, nil
	})
}
