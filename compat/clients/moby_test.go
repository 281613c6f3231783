package clients_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func archive(name, content string) io.Reader {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}) // a buffer takes all
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return &b
}

func onlyFile(r io.ReadCloser) string {
	defer r.Close()
	files := tar.NewReader(r)
	return must(files.Next()).Name + ": " + text(files)
}

func stdout(r io.Reader) string {
	var out strings.Builder
	must(stdcopy.StdCopy(&out, io.Discard, r))
	return out.String()
}

func TestMobyClientWorksAtEveryVersion(t *testing.T) {
	t.Parallel()
	for minor := 44; minor <= 52; minor++ {
		t.Run(fmt.Sprint("1.", minor), func(t *testing.T) {
			t.Parallel()
			ctx, labelled := t.Context(), client.Filters{}.Add("label", "suite=x")
			c := must(client.New(client.WithHost(emulator.Start(t, options).Host), client.WithAPIVersion(fmt.Sprint("1.", minor))))
			defer c.Close()

			expect.NoError(t, must(c.ImagePull(ctx, "busybox:1", client.ImagePullOptions{})).Wait(ctx))
			equal(t, must(c.ImageInspect(ctx, "busybox:1")).Config.Cmd[0], "sh")
			_, err := c.ImagePull(ctx, "mockingbird/unpullable", client.ImagePullOptions{})
			equal(t, errdefs.IsNotFound(err), true)
			must(c.NetworkCreate(ctx, "back", client.NetworkCreateOptions{}))

			deaths := c.Events(ctx, client.EventsListOptions{Since: "1", Filters: labelled.Clone().Add("event", "die")})
			port := network.MustParsePort("80/tcp")
			id := must(c.ContainerCreate(ctx, client.ContainerCreateOptions{
				Config:     &container.Config{Image: "web:1", Labels: map[string]string{"suite": "x"}},
				HostConfig: &container.HostConfig{NetworkMode: "back", Binds: []string{"site:/srv"}, PortBindings: network.PortMap{port: {{}}}},
			})).ID
			must(c.CopyToContainer(ctx, id, client.CopyToContainerOptions{DestinationPath: "/srv", Content: archive("page", "hello")}))
			attached := must(c.ContainerAttach(ctx, id, client.ContainerAttachOptions{Stream: true, Stdout: true}))
			defer attached.Close()
			must(c.ContainerStart(ctx, id, client.ContainerStartOptions{}))
			must(attached.Reader.Peek(1))

			inspected := must(c.ContainerInspect(ctx, id, client.ContainerInspectOptions{})).Container
			equal(t, must(get("http://127.0.0.1:"+inspected.NetworkSettings.Ports[port][0].HostPort+"/srv/page")), "hello")
			equal(t, must(c.ContainerList(ctx, client.ContainerListOptions{Filters: labelled})).Items[0].ID, id)
			equal(t, len(must(c.NetworkInspect(ctx, "back", client.NetworkInspectOptions{})).Network.Containers), 1)
			equal(t, onlyFile(must(c.CopyFromContainer(ctx, id, client.CopyFromContainerOptions{SourcePath: "/srv/page"})).Content), "page: hello")

			execID := must(c.ExecCreate(ctx, id, client.ExecCreateOptions{Cmd: []string{"cat"}, AttachStdin: true, AttachStdout: true})).ID
			exec := must(c.ExecAttach(ctx, execID, client.ExecAttachOptions{}))
			defer exec.Close()
			must(io.WriteString(exec.Conn, "echoed"))
			expect.NoError(t, exec.CloseWrite())
			equal(t, stdout(exec.Reader), "echoed")
			equal(t, must(c.ExecInspect(ctx, execID, client.ExecInspectOptions{})).Running, false)

			exit := c.ContainerWait(ctx, id, client.ContainerWaitOptions{})
			must(c.ContainerStop(ctx, id, client.ContainerStopOptions{}))
			equal(t, (<-exit.Result).StatusCode, 0)
			equal(t, (<-deaths.Messages).Action, events.ActionDie)
			equal(t, stdout(attached.Reader), "listening\nstopping\n")
			_, err = c.VolumeRemove(ctx, "site", client.VolumeRemoveOptions{})
			equal(t, errdefs.IsConflict(err), true)
			must(c.ContainerRemove(ctx, id, client.ContainerRemoveOptions{}))
			must(c.VolumeRemove(ctx, "site", client.VolumeRemoveOptions{}))
			equal(t, must(c.Info(ctx, client.InfoOptions{})).Info.Containers, 0)
		})
	}
}
