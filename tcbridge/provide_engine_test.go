//go:build engine

package tcbridge_test

import "testing"

// provide leaves the choice of engine to the environment.
func provide(testing.TB) {}
