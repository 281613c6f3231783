//go:build engine && testbed && !race

package postgres_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
)

func TestOnLocalServers(t *testing.T) {
	t.Parallel()
	const fresh = "TestFreshMeansFresh|TestWhatStoresTheDatabasesName"
	leasetest.RunLocally(t, leasetest.LocalRuns{
		AsRoot: fresh,
		AsUser: leasetest.ShortLeasing,
		Full: fresh + "|TestLeasing|TestWhatPins|TestASessionLeft|TestSettingsThatAClient|TestWhatATestDoesToTheServer" +
			"|TestASchemaWithARole|TestCodeThatMakesARole|TestASharedServerTakesOddNames|TestAProcessKilledWhileItClones",
	})
}
