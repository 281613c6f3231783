package clients_test

import (
	"strings"
	"testing"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/network"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTestcontainersWorks(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	docker := must(testcontainers.NewDockerClientWithOpts(ctx))
	defer docker.Close()
	if name := must(docker.Client.ServerVersion(ctx, client.ServerVersionOptions{})).Platform.Name; !strings.Contains(name, "Mockingbird") {
		t.Fatalf("testcontainers-go chose %s", name)
	}

	back := must(network.New(ctx))
	c := must(testcontainers.Run(ctx, "web:1",
		testcontainers.WithExposedPorts("80/tcp"),
		testcontainers.WithFiles(testcontainers.ContainerFile{Reader: strings.NewReader("hello"), ContainerFilePath: "/srv/page", FileMode: 0o644}),
		network.WithNetwork([]string{"www"}, back),
		testcontainers.WithWaitStrategy(wait.ForLog("listening"), wait.ForListeningPort("80/tcp"), wait.ForHTTP("/"), wait.ForExec([]string{"true"})),
	))
	equal(t, must(get(must(c.PortEndpoint(ctx, "80/tcp", "http"))+"/srv/page")), "hello")
	equal(t, must(c.NetworkAliases(ctx))[back.Name][0], "www")
	code, output, err := c.Exec(ctx, []string{"cat", "/srv/page"}, exec.Multiplexed())
	expect.NoError(t, err)
	equal(t, code, 0)
	equal(t, text(output), "hello")
	equal(t, text(must(c.CopyFileFromContainer(ctx, "/srv/page"))), "hello")
	expect.NoError(t, c.Stop(ctx, nil))
	equal(t, text(must(c.Logs(ctx))), "listening\nstopping\n")
	expect.NoError(t, c.Terminate(ctx))
	expect.NoError(t, back.Remove(ctx))
	_, err = docker.ContainerInspect(ctx, c.ID, client.ContainerInspectOptions{})
	equal(t, errdefs.IsNotFound(err), true)

	pulled := must(testcontainers.Run(ctx, "busybox:1", testcontainers.WithCmd("echo", "pulled"), testcontainers.WithWaitStrategy(wait.ForExit())))
	equal(t, text(must(pulled.Logs(ctx))), "pulled\n")
	expect.NoError(t, pulled.Terminate(ctx))
}

// The port wait first connects from the host, which the published port accepts
// at once. It then runs a script in the container until that finds a listener.
func TestTestcontainersPortWaitSeesAProgramsListener(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := must(testcontainers.Run(ctx, "web:1",
		testcontainers.WithCmd("sh", "-c", "until [ -e /go ]; do sleep 0.01; done; exec web"), testcontainers.WithExposedPorts("80/tcp")))
	if err := wait.ForListeningPort("80/tcp").WithStartupTimeout(200*time.Millisecond).WaitUntilReady(ctx, c); err == nil {
		t.Error("the wait ended before the program listened")
	}
	expect.NoError(t, c.CopyToContainer(ctx, []byte("up"), "/go", 0o644))
	expect.NoError(t, wait.ForExposedPort().WaitUntilReady(ctx, c))
	equal(t, must(get(must(c.PortEndpoint(ctx, "80/tcp", "http"))+"/go")), "up")
	expect.NoError(t, c.Terminate(ctx))
}
