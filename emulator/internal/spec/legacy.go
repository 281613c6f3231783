package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// sysctlsOption is the driver option that holds an endpoint's sysctls.
const sysctlsOption = "com.docker.network.endpoint.sysctls"

// MoveLegacyMAC moves the container-wide MacAddress, which body can have before
// API 1.52, to the endpoint of the request's network mode.
func MoveLegacyMAC(body []byte, r *container.CreateRequest) (warnings []string, err error) {
	var legacy struct{ MacAddress network.HardwareAddr }
	if _ = json.Unmarshal(body, &legacy); len(legacy.MacAddress) == 0 { // the engine too ignores a malformed one
		return nil, nil
	}
	warnings = []string{"The container-wide MacAddress field is now deprecated. It should be specified in EndpointsConfig instead."}
	mode := string(r.HostConfig.NetworkMode)
	if mode == network.NetworkHost || mode == network.NetworkNone || strings.HasPrefix(mode, "container:") {
		return warnings, nil
	}
	if r.NetworkingConfig == nil || len(r.NetworkingConfig.EndpointsConfig) == 0 {
		r.NetworkingConfig = &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{mode: {}}}
	}
	e := r.NetworkingConfig.EndpointsConfig[mode]
	if e == nil && mode == network.NetworkBridge {
		e = r.NetworkingConfig.EndpointsConfig[network.NetworkDefault]
	}
	if e == nil {
		return nil, refusal.Invalid("unable to migrate container-wide MAC address to a specific network: " +
			"HostConfig.NetworkMode must match the identity of a network in NetworkSettings.Networks")
	} else if len(e.MacAddress) > 0 && !slices.Equal(e.MacAddress, legacy.MacAddress) {
		return nil, refusal.Invalid("the container-wide MAC address must match the endpoint-specific MAC address for the main network, or be left empty")
	}
	e.MacAddress = legacy.MacAddress
	return warnings, nil
}

// RefuseInterfaceSysctls refuses a container-wide sysctl of one network
// interface, as the engine does from API 1.48.
func RefuseInterfaceSysctls(h *container.HostConfig) error {
	if len(h.Sysctls) == 0 || h.NetworkMode == network.NetworkHost || h.NetworkMode.IsContainer() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(h.Sysctls)) {
		if parts := strings.SplitN(name, ".", 5); len(parts) == 5 && parts[0] == "net" && strings.HasPrefix(parts[3], "eth") {
			return refusal.Failed("interface specific sysctl setting %q must be supplied using driver option '%s'", name, sysctlsOption)
		}
	}
	return nil
}
