package fly

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

type address struct {
	IP          string          `json:"ip"`
	Region      string          `json:"region"`
	ServiceName string          `json:"service_name"`
	Shared      bool            `json:"shared"`
	Egress      bool            `json:"egress"`
	Network     *addressNetwork `json:"network,omitempty"`
	CreatedAt   time.Time       `json:"created_at"`
}

type addressNetwork struct {
	Name string `json:"name"`
	Org  string `json:"org_slug"`
}

var addresses = service.NewCollection[address]("fly-ip-assignments") // under <app>/<ip>

// The public addresses come from ranges that are reserved for tests and
// documentation, so code that dials one reaches nobody.
var (
	rangeV4 = netip.MustParsePrefix("198.18.0.0/16")
	rangeV6 = netip.MustParsePrefix("2001:db8::/32")

	addressRanges = map[string]netip.Prefix{
		"v4": rangeV4, "shared_v4": rangeV4, "egress_v4": rangeV4,
		"v6": rangeV6, "egress_v6": rangeV6, "private_v6": netip.MustParsePrefix("fdaa:0:1::/64"),
	}
)

// randomAddress returns a seeded random address in a prefix, whose length must
// be a multiple of 8 bits.
func randomAddress(tx *service.Tx, within netip.Prefix) netip.Addr {
	bytes := within.Addr().AsSlice()
	host := bytes[within.Bits()/8:]
	copy(host, randomBytes(tx, len(host)))
	ip, _ := netip.AddrFromSlice(bytes)
	return ip
}

func assignAddress(s appRequest) (address, error) {
	var body struct {
		Type, Region, Network string
		Org                   string `json:"org_slug"`
		ServiceName           string `json:"service_name"`
	}
	if err := s.Decode(&body); err != nil {
		return address{}, err
	}
	within, ok := addressRanges[body.Type]
	if body.Type == "egress_pair" {
		return address{}, refusal.NotModelled("the address type egress_pair")
	} else if !ok {
		return address{}, refusal.Invalid("invalid address type %.40q", body.Type)
	}
	a := address{
		Region: cmp.Or(body.Region, "global"), ServiceName: body.ServiceName, CreatedAt: nowInSeconds(s.tx),
		Shared: body.Type == "shared_v4", Egress: strings.HasPrefix(body.Type, "egress_"),
	}
	if body.Type == "private_v6" {
		a.Network = &addressNetwork{body.Network, cmp.Or(body.Org, s.app.Org)}
	}
	for range 100 {
		a.IP = randomAddress(s.tx, within).String()
		if _, taken := addresses.Get(s.tx, s.key(a.IP)); !taken {
			addresses.Put(s.tx, s.key(a.IP), a)
			return a, nil
		}
	}
	return address{}, refusal.Conflict("the app has too many addresses")
}

func listAddresses(s appRequest) (object, error) {
	all := []address{}
	for _, a := range addresses.Prefix(s.tx, s.key("")) {
		all = append(all, a)
	}
	return object{"ips": all}, nil
}

func releaseAddress(s appRequest) (noBody, error) {
	ip, err := netip.ParseAddr(s.Param("ip"))
	if err != nil || !addresses.Delete(s.tx, s.key(ip.String())) {
		return noBody{}, notFound("IP assignment")
	}
	return noBody{}, nil
}
