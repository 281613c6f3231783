//go:build soak

package servicetest

func init() { soak = true }
