package emulator_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// TestMain checks that no goroutine is left, though the client is never closed.
func TestTheMobyClientStreamsAndHijacksInProcess(t *testing.T) {
	t.Parallel()
	e, err := emulator.New(emulator.Options{Images: map[string]emulator.Image{"app": {Program: emulator.Stock}}})
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, e.Close()) })
	// Nothing is at the host, so a request that bypassed the client would fail.
	api, err := client.New(client.WithHost("unix://"+filepath.Join(t.TempDir(), "none")), client.WithHTTPClient(e.HTTPClient()))
	expect.NoError(t, err)
	ctx := t.Context()

	events := api.Events(ctx, client.EventsListOptions{Since: "1"})
	created, err := api.ContainerCreate(ctx, client.ContainerCreateOptions{Config: &container.Config{Image: "app", Cmd: []string{"sleep", "infinity"}}})
	expect.NoError(t, err)
	equal(t, (<-events.Messages).Actor.ID, created.ID)
	_, err = api.ContainerStart(ctx, created.ID, client.ContainerStartOptions{})
	expect.NoError(t, err)

	attach := func(command ...string) (id string, stream client.ExecAttachResult) {
		exec, err := api.ExecCreate(ctx, created.ID, client.ExecCreateOptions{Cmd: command, AttachStdin: true, AttachStdout: true})
		expect.NoError(t, err)
		stream, err = api.ExecAttach(ctx, exec.ID, client.ExecAttachOptions{})
		expect.NoError(t, err)
		return exec.ID, stream
	}
	output := func(stream client.ExecAttachResult) string {
		var text strings.Builder
		_, err := stdcopy.StdCopy(&text, io.Discard, stream.Reader)
		expect.NoError(t, err)
		return text.String()
	}

	// More than the connection buffers, in both directions, and then a half close.
	_, cat := attach("cat")
	input := strings.Repeat("0123456789", 300_000)
	go func() {
		_, _ = io.WriteString(cat.Conn, input) // a failure shows in the output
		_ = cat.CloseWrite()
	}()
	equal(t, output(cat) == input, true)

	// Like testcontainers, wait for the exit before reading.
	id, echo := attach("echo", "unread")
	expect.EventuallyTrue(t, "the exec's exit", func() bool {
		state, err := api.ExecInspect(ctx, id, client.ExecInspectOptions{})
		expect.NoError(t, err)
		return !state.Running
	})
	equal(t, output(echo), "unread\n")

	_, idle := attach("cat")
	expect.NoError(t, e.Close())
	equal(t, output(idle), "")
}
