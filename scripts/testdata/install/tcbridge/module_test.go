package module_test

import (
	"testing"

	"github.com/testcontainers/testcontainers-go"
	"github.com/zukhruf-testing/zukhruf/tcbridge"
)

func TestTheContainerBelongsToTheRun(t *testing.T) {
	t.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
	c, err := testcontainers.Run(t.Context(), "busybox", testcontainers.WithCmd("sleep", "600"), tcbridge.Customizer(t))
	if err != nil {
		t.Fatal(err)
	}
	testcontainers.CleanupContainer(t, c, testcontainers.StopTimeout(0))
	info, err := c.Inspect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if info.Config.Labels["dev.zukhruf.testing.run"] == "" {
		t.Errorf("the labels %v name no run", info.Config.Labels)
	}
}
