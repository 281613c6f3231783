package spec

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// UserDefined reports whether a network's name is not one of the engine's own.
func UserDefined(name string) bool {
	return !slices.Contains([]string{network.NetworkDefault, network.NetworkBridge, network.NetworkHost, network.NetworkNone}, name)
}

// joinProblems formats several problems as one message, as the engine does.
func joinProblems(problems []string) string {
	if len(problems) == 1 {
		return problems[0]
	}
	for i, p := range problems {
		problems[i] = "* " + strings.ReplaceAll(p, "\n", "\n\t")
	}
	return strings.Join(problems, "\n")
}

const maxNetworks = 1024

// ValidateNetworking checks the endpoints of a create request, each against
// the pools of its network, if that exists.
func ValidateNetworking(config *network.NetworkingConfig, pools func(network string) []network.IPAMConfig) error {
	if config == nil {
		return nil
	} else if len(config.EndpointsConfig) > maxNetworks {
		return refusal.Invalid("Mockingbird: a container can be created on at most %d networks", maxNetworks)
	}
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(config.EndpointsConfig)) {
		if e := config.EndpointsConfig[name]; e == nil {
			problems = append(problems, fmt.Sprintf("invalid config for network %s: EndpointsConfig is nil", name))
		} else if err := ValidateEndpoint(name, e, pools(name)); err != nil {
			problems = append(problems, fmt.Sprintf("invalid config for network %s: %v", name, err))
		}
	}
	return rule(len(problems) > 0, "%s", joinProblems(problems))
}

// ValidateEndpoint checks an endpoint on the named network, and against that
// network's pools if they are given.
func ValidateEndpoint(name string, e *network.EndpointSettings, pools []network.IPAMConfig) error {
	var static netip.Addr
	if e.IPAMConfig != nil {
		static = e.IPAMConfig.IPv4Address
	}
	var problems []string
	if !UserDefined(name) && static.IsValid() {
		problems = append(problems, "user specified IP address is supported on user defined networks only")
	}
	if !UserDefined(name) && len(e.Aliases) > 0 {
		problems = append(problems, "network-scoped aliases are only supported for user-defined networks")
	}
	problems = append(problems, addressProblems(e.IPAMConfig)...)
	if UserDefined(name) && static.IsValid() && len(pools) > 0 &&
		!slices.ContainsFunc(pools, func(p network.IPAMConfig) bool { return p.Subnet.Contains(static) }) {
		problems = append(problems, fmt.Sprintf("no configured subnet contains IP address %s", static))
	}
	if sysctls, ok := e.DriverOpts[sysctlsOption]; ok {
		for sysctl := range strings.SplitSeq(sysctls, ",") {
			if p := strings.SplitN(sysctl, ".", 5); len(p) != 5 || !slices.Contains([]string{"ipv4", "ipv6", "mpls"}, p[1]) || p[3] != "IFNAME" && p[3] != "ifname" {
				problems = append(problems, fmt.Sprintf("unrecognised network interface sysctl '%s'; represent 'net.X.Y.ethN.Z=V' "+
					"as 'net.X.Y.IFNAME.Z=V', 'X' must be 'ipv4', 'ipv6' or 'mpls'", sysctl))
			}
		}
	}
	if len(problems) > 0 {
		return refusal.Invalid("invalid endpoint settings:\n%s", joinProblems(problems))
	}
	return nil
}

// addressProblems lists the addresses of an endpoint that are not of their field's kind.
func addressProblems(c *network.EndpointIPAMConfig) (problems []string) {
	if c == nil {
		return nil
	}
	if a := c.IPv4Address; a.IsValid() && (!a.Unmap().Is4() || a.IsUnspecified()) {
		problems = append(problems, fmt.Sprint("invalid IPv4 address: ", a))
	}
	if a := c.IPv6Address; a.IsValid() && (a.Unmap().Is4() || a.IsUnspecified() || a.Zone() != "") {
		problems = append(problems, fmt.Sprint("invalid IPv6 address: ", a))
	}
	for _, a := range c.LinkLocalIPs {
		if !a.IsValid() || a.IsUnspecified() {
			problems = append(problems, fmt.Sprint("invalid link-local IP address: ", a))
		}
	}
	return problems
}

// ValidatePools checks the addresses that a network is created with.
func ValidatePools(pools []network.IPAMConfig) error {
	var problems []string
	for _, p := range pools {
		if !p.Subnet.IsValid() {
			continue
		}
		if p.Subnet != p.Subnet.Masked() {
			problems = append(problems, fmt.Sprintf("invalid subnet %s: it should be %s", p.Subnet, p.Subnet.Masked()))
		}
		if r := p.IPRange; r.IsValid() && r.Bits() < p.Subnet.Bits() {
			problems = append(problems, fmt.Sprintf("invalid ip-range %s: CIDR block is bigger than its parent subnet %s", r, p.Subnet))
		} else if r.IsValid() && !p.Subnet.Overlaps(r) {
			problems = append(problems, fmt.Sprintf("invalid ip-range %s: parent subnet %s doesn't contain ip-range", r, p.Subnet))
		}
		if p.Gateway.IsValid() && !p.Subnet.Contains(p.Gateway) {
			problems = append(problems, fmt.Sprintf("invalid gateway %s: parent subnet %s doesn't contain this address", p.Gateway, p.Subnet))
		}
	}
	return rule(len(problems) > 0, "invalid network config:\n%s", joinProblems(problems))
}
