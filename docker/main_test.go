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
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf"
	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

var (
	eng   *docker.Engine
	api   client.APIClient // for looking behind the fixtures
	image string           // the probe, with a volume at /anonymous
)

func TestMain(m *testing.M) {
	os.Exit(leaktest.Run(func() int {
		return zukhruf.Main(m, func(t testing.TB) {
			eng, image = provide(t)
			api = engine.Of(eng).API()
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
	return must(api.ContainerList(context.Background(), client.ContainerListOptions{All: true, Filters: filters}))(t).Items
}

func inspect(t *testing.T, id string) container.InspectResponse {
	t.Helper()
	return must(api.ContainerInspect(t.Context(), id, client.ContainerInspectOptions{}))(t).Container
}

func wantGone(t *testing.T, id string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		if _, err := api.ContainerInspect(ctx, id, client.ContainerInspectOptions{}); !errdefs.IsNotFound(err) {
			return fmt.Errorf("container %.12s is still there (%w)", id, err)
		}
		return nil
	})
}

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	ok(t, async.Timebox(t.Context(), check, async.Options{Interval: 10 * time.Millisecond}))
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one that says %q", err, text)
	}
}

func get(t testing.TB, addr string) string {
	t.Helper()
	reply := must((&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + addr))(t)
	defer reply.Body.Close()
	return string(must(io.ReadAll(reply.Body))(t))
}
