//go:build soak

package servicetest

func init() { testsInARow = 2000 }
