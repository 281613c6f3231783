//go:build engine && testbed && !race

package mysqlfamily_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
)

func TestOnLocalServers(t *testing.T) {
	t.Parallel()
	const short = "TestFreshMeansFresh|TestDedicatedServers/./take_the_options"
	leasetest.RunLocally(t, leasetest.LocalRuns{
		AsRoot: short,
		Full: short + "|TestEveryKindOfChange|TestAPoolThat|TestWhatOnlyOneServerHas|TestACopyBehaves|TestRandomSchemas" +
			"|TestASchemaWithAnAccount|TestWhatATestLeavesOnTheServer",
	})
}
