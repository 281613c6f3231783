//go:build !engine

package docker_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
)

const unpullable = "mockingbird/unpullable:1"

func provide(t testing.TB) (*docker.Engine, string) {
	return docker.At(t, emulated(t).Host), emulatedProbe
}
