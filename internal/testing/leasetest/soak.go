//go:build soak

package leasetest

func init() { *Soak = true }
