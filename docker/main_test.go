package docker_test

// The suite in the untagged files runs unchanged on the emulator and, with the
// engine tag, on a real engine. The two provide functions say which.

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

var (
	eng   *docker.Engine
	api   client.APIClient // for looking behind the fixtures
	image string           // the probe, with a volume at /anonymous
	// onCluster says that the engine is Kubernetes. A test then leaves out what only Docker has.
	// The tests that need such a thing throughout are listed in integration/kubernetes.
	onCluster bool
)

func TestMain(m *testing.M) {
	os.Exit(leaktest.Run(func() int {
		return zukhruf.Main(m, func(t testing.TB) {
			eng, image = provide(t)
			api, onCluster = engine.Of(eng).API(), engine.Of(eng).Kubernetes()
		})
	}))
}

// probing returns the options of a container that runs script, whose words are
// separated by spaces.
func probing(script string) docker.Options {
	return docker.Options{Image: image, Command: strings.Fields(script)}
}

func serving(script string) docker.Options {
	o := probing(script)
	o.Port = 80
	return o
}

func steps(script string) []string { return strings.Fields("/probe " + script) }

// marked gives o a label that no other container has.
func marked(o docker.Options) docker.Options {
	o.Labels = map[string]string{"test-mark": run.RandomID()}
	return o
}

func containersLike(t *testing.T, o docker.Options) []container.Summary {
	t.Helper()
	filters := client.Filters{}.Add("label", "test-mark="+o.Labels["test-mark"])
	return expect.Value(api.ContainerList(context.Background(), client.ContainerListOptions{All: true, Filters: filters}))(t).Items
}

func inspect(t *testing.T, id string) container.InspectResponse {
	t.Helper()
	return expect.Value(api.ContainerInspect(t.Context(), id, client.ContainerInspectOptions{}))(t).Container
}

func wantGone(t *testing.T, id string) {
	t.Helper()
	expect.Eventually(t, func() error {
		if _, err := api.ContainerInspect(t.Context(), id, client.ContainerInspectOptions{}); !errdefs.IsNotFound(err) {
			return fmt.Errorf("container %.12s is still there (%w)", id, err)
		}
		return nil
	})
}

func get(t testing.TB, addr string) string {
	t.Helper()
	reply := expect.Value((&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + addr))(t)
	defer reply.Body.Close()
	return string(expect.Value(io.ReadAll(reply.Body))(t))
}
