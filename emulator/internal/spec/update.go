package spec

import (
	"cmp"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// ValidateUpdate checks an update without regard to its container.
func ValidateUpdate(u container.UpdateConfig) error {
	return cmp.Or(validateHost(&container.HostConfig{RestartPolicy: u.RestartPolicy}), validateResources(&u.Resources, true))
}

// Updated returns h with the settings that u gives.
func Updated(h container.HostConfig, u container.UpdateConfig) (*container.HostConfig, error) {
	const conflicting = "Conflicting options: %s cannot be updated as %s has already been set"
	switch {
	case u.NanoCPUs > 0 && h.CPUPeriod > 0:
		return nil, refusal.Conflict(conflicting, "Nano CPUs", "CPU Period")
	case u.NanoCPUs > 0 && h.CPUQuota > 0:
		return nil, refusal.Conflict(conflicting, "Nano CPUs", "CPU Quota")
	case u.CPUPeriod > 0 && h.NanoCPUs > 0:
		return nil, refusal.Conflict(conflicting, "CPU Period", "NanoCPUs")
	case u.CPUQuota > 0 && h.NanoCPUs > 0:
		return nil, refusal.Conflict(conflicting, "CPU Quota", "NanoCPUs")
	case u.Memory != 0 && u.Memory > h.MemorySwap && u.MemorySwap == 0:
		return nil, refusal.Conflict("Memory limit should be smaller than already set memoryswap limit, update the memoryswap at the same time")
	case h.AutoRemove && !u.RestartPolicy.IsNone():
		return nil, refusal.Conflict("Restart policy cannot be updated because AutoRemove is enabled for the container")
	}
	h.BlkioWeight, h.CPUShares, h.NanoCPUs = cmp.Or(u.BlkioWeight, h.BlkioWeight), cmp.Or(u.CPUShares, h.CPUShares), cmp.Or(u.NanoCPUs, h.NanoCPUs)
	h.CPUPeriod, h.CPUQuota = cmp.Or(u.CPUPeriod, h.CPUPeriod), cmp.Or(u.CPUQuota, h.CPUQuota)
	h.CPURealtimePeriod, h.CPURealtimeRuntime = cmp.Or(u.CPURealtimePeriod, h.CPURealtimePeriod), cmp.Or(u.CPURealtimeRuntime, h.CPURealtimeRuntime)
	h.CpusetCpus, h.CpusetMems = cmp.Or(u.CpusetCpus, h.CpusetCpus), cmp.Or(u.CpusetMems, h.CpusetMems)
	h.Memory, h.MemorySwap = cmp.Or(u.Memory, h.Memory), cmp.Or(u.MemorySwap, h.MemorySwap)
	h.MemoryReservation = cmp.Or(u.MemoryReservation, h.MemoryReservation)
	if u.PidsLimit != nil {
		h.PidsLimit = new(max(*u.PidsLimit, 0))
	}
	if u.RestartPolicy.Name != "" {
		h.RestartPolicy = u.RestartPolicy
	}
	return &h, nil
}
