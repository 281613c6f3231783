package tcbridge_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/zukhruf-testing/zukhruf"
	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/tcbridge"
)

func TestMain(m *testing.M) {
	os.Exit(zukhruf.Main(m, func(t testing.TB) {
		t.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
		provide(t)
	}))
}

func start(t testing.TB, options ...testcontainers.ContainerCustomizer) *testcontainers.DockerContainer {
	options = append(options, testcontainers.WithCmd("sleep", "600"), tcbridge.Customizer(t))
	c, err := testcontainers.Run(context.Background(), "busybox:latest", options...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func ExampleCustomizer() {
	exampletest.Run(func(t testing.TB) {
		c, err := testcontainers.Run(t.Context(), "busybox:latest", testcontainers.WithCmd("true"), tcbridge.Customizer(t))
		if err != nil {
			t.Fatal(err)
		}
		found, err := c.Inspect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(found.HostConfig.Memory>>30, "GiB")
	})
	// Output: 1 GiB
}

func TestAContainersOwnSettingsWin(t *testing.T) {
	t.Parallel()
	c := start(t, testcontainers.WithLabels(map[string]string{"mine": "1"}),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) { host.Memory = 64 << 20 }))
	found, err := c.Inspect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if host := found.HostConfig; host.Memory != 64<<20 || host.NanoCPUs != 1e9 || found.Config.Labels["mine"] != "1" {
		t.Errorf("memory %d, CPUs %d, labels %v", host.Memory, host.NanoCPUs, found.Config.Labels)
	}
}

func TestAContainerIsReapedWithItsRun(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		start(t, testcontainers.WithLabels(map[string]string{"test-mark": os.Getenv("MARK")}))
		fmt.Println("started")
		os.Exit(3)
	})
	mark := run.RandomID()
	child.Env = append(child.Env, "MARK="+mark, run.IDVariable+"=", run.DirVariable+"=")
	childtest.Fails(t, child, "started")
	api := engine.Of(docker.Default(t)).API()
	err := async.Timebox(t.Context(), func(ctx context.Context) error {
		left, err := api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", "test-mark="+mark)})
		if len(left.Items) > 0 {
			return fmt.Errorf("container %s is left", left.Items[0].ID)
		}
		return err
	}, async.Options{Interval: 20 * time.Millisecond})
	if err != nil {
		t.Error(err)
	}
}
