//go:build engine && testbed && !race

package mariadb_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
)

func TestOnLocalServers(t *testing.T) {
	leasetest.RunLocally(t, leasetest.LocalRuns{AsUser: leasetest.ShortLeasing, Full: "TestLeasing"})
}
