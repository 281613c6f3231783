//go:build engine

package tcbridge_test

import (
	"os"
	"strings"
	"testing"
)

// provide leaves the choice of engine to the environment. testcontainers-go
// cannot dial ssh://, so there it gets the testbed's engine by its TLS port.
func provide(t testing.TB) {
	if host := os.Getenv("DOCKER_HOST"); strings.HasPrefix(host, "ssh://") && host == os.Getenv("ZUKHRUF_TESTBED_SSH_HOST") {
		t.Setenv("DOCKER_HOST", os.Getenv("ZUKHRUF_TESTBED_TLS_HOST"))
		t.Setenv("DOCKER_CERT_PATH", os.Getenv("ZUKHRUF_TESTBED_TLS_CERTS"))
		t.Setenv("DOCKER_TLS_VERIFY", "1")
	}
}
