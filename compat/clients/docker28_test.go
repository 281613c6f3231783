package clients_test

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestDockerClientV28Works(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := must(client.NewClientWithOpts(client.WithHost(emulator.Start(t, options).Host), client.WithAPIVersionNegotiation()))
	defer c.Close()
	equal(t, strings.Contains(must(c.ServerVersion(ctx)).Platform.Name, "Mockingbird"), true)
	equal(t, c.ClientVersion(), "1.51")

	pull := must(c.ImagePull(ctx, "busybox", image.PullOptions{}))
	defer pull.Close()
	equal(t, strings.Contains(text(pull), "Downloaded newer image for busybox:latest"), true)
	must(c.VolumeCreate(ctx, volume.CreateOptions{Name: "site"}))
	must(c.NetworkCreate(ctx, "back", network.CreateOptions{}))
	id := must(c.ContainerCreate(ctx, &container.Config{Image: "busybox", Cmd: []string{"httpd"}}, &container.HostConfig{Binds: []string{"site:/srv"}}, nil, nil, "box")).ID
	expect.NoError(t, c.CopyToContainer(ctx, id, "/srv", archive("page", "hello"), container.CopyToContainerOptions{}))
	expect.NoError(t, c.ContainerStart(ctx, id, container.StartOptions{}))
	expect.NoError(t, c.NetworkConnect(ctx, "back", id, &network.EndpointSettings{Aliases: []string{"www"}}))
	equal(t, must(c.ContainerInspect(ctx, id)).NetworkSettings.Networks["back"].DNSNames[1], "www")

	execID := must(c.ContainerExecCreate(ctx, id, container.ExecOptions{Cmd: []string{"cat", "/srv/page", "/missing"}, AttachStdout: true})).ID
	exec := must(c.ContainerExecAttach(ctx, execID, container.ExecAttachOptions{}))
	defer exec.Close()
	equal(t, stdout(exec.Reader), "hello")
	equal(t, must(c.ContainerExecInspect(ctx, execID)).ExitCode, 1)

	exit, _ := c.ContainerWait(ctx, id, container.WaitConditionRemoved)
	expect.NoError(t, c.ContainerRemove(ctx, id, container.RemoveOptions{Force: true}))
	equal(t, (<-exit).StatusCode, 137)
	past, _ := c.Events(ctx, events.ListOptions{Since: "1", Filters: filters.NewArgs(filters.Arg("event", "destroy"))})
	equal(t, (<-past).Actor.ID, id)
	equal(t, len(must(c.ContainerList(ctx, container.ListOptions{All: true}))), 0)
}
