package emulator

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// assignPools gives a network the subnets that it asks for, or a free one.
func assignPools(tx *service.Tx, pools []network.IPAMConfig) ([]network.IPAMConfig, error) {
	if len(pools) > 1 {
		return nil, refusal.Forbidden("bridge driver doesn't support multiple subnets")
	}
	pool := append(pools, network.IPAMConfig{})[0]
	var used []netip.Prefix
	for _, n := range networks.All(tx) {
		for _, p := range n.IPAM.Config {
			used = append(used, p.Subnet)
		}
	}
	if !pool.Subnet.IsValid() {
		if pool = (network.IPAMConfig{Subnet: freeSubnet(used)}); !pool.Subnet.IsValid() {
			return nil, refusal.Invalid("all predefined address pools have been fully subnetted")
		}
	} else if slices.ContainsFunc(used, pool.Subnet.Overlaps) {
		return nil, refusal.Forbidden("invalid pool request: Pool overlaps with other one on this address space")
	}
	pool.Gateway = cmp.Or(pool.Gateway, pool.Subnet.Addr().Next())
	return []network.IPAMConfig{pool}, nil
}

// freeSubnet returns a subnet that overlaps none of used. It tries the real
// engine's pool first. That holds too few networks for parallel tests, so it
// continues with small subnets of 10.0.0.0/8.
func freeSubnet(used []netip.Prefix) netip.Prefix {
	slices.SortFunc(used, netip.Prefix.Compare)
	for _, pool := range []struct{ first, count, bits uint32 }{{172<<24 | 18<<16, 14, 16}, {10 << 24, 1 << 14, 22}} {
		rest := used
		for i := range pool.count {
			n := pool.first + i<<(32-pool.bits)
			subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8)}), int(pool.bits))
			for len(rest) > 0 && rest[0].Compare(subnet) < 0 && !rest[0].Overlaps(subnet) {
				rest = rest[1:]
			}
			if len(rest) == 0 || !rest[0].Overlaps(subnet) {
				return subnet
			}
		}
	}
	return netip.Prefix{}
}
