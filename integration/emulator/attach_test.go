package emulator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func fails(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

// attached runs a scripted container and attaches to it.
func attached(t *testing.T, o emulator.AttachOptions, members, query, early string) (*daemon, stream, *emulator.Attachment) {
	d := start(t, emulator.Options{Images: scriptedImage, Attach: o})
	d.run("box", members)
	s, response := d.upgrade("POST /containers/box/attach?stream=1&"+query, "", early)
	equal(t, response.Status+" "+response.Header.Get("Content-Type"), "101 UPGRADED application/vnd.docker.multiplexed-stream")
	return d, s, d.Attachments()[0]
}

func TestScriptedOutputIsFramedWhateverTheFragments(t *testing.T) {
	t.Parallel()
	o := emulator.AttachOptions{HandshakeChunkBytes: 3, InitialStreamBytes: []byte("early"), FrameChunkBytes: 1}
	d, s, a := attached(t, o, "", "stderr=1", "")
	expect.NoError(t, errors.Join(a.WriteStdout(t.Context(), []byte("unselected")), a.WriteStderr(t.Context(), nil), a.WriteStderr(t.Context(), []byte{0, 255})))
	a.End()
	equal(t, s.rest(t), "early\x02\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x02\x00\xff")
	fails(t, a.WriteStderr(t.Context(), nil), emulator.ErrAttachmentClosed)
	equal(t, d.inspect("box", "State.Status"), "running")
	equal(t, d.must("GET /__admin/requests?operationId=ContainerAttach", "").text("requests.*.status"), "[101]")
}

func TestConcurrentWritesNeverInterleave(t *testing.T) {
	t.Parallel()
	d, s, a := attached(t, emulator.AttachOptions{FrameChunkBytes: 7}, "", "stdout=1", "")
	go func() {
		var writers sync.WaitGroup
		for letter := range byte(20) {
			writers.Go(func() { _ = a.WriteStdout(t.Context(), []byte(strings.Repeat(string('a'+letter), 99)+"\n")) })
		}
		writers.Wait()
		_, _ = d.Complete("box", 0)
	}()
	stdout, _ := reply{body: s.rest(t)}.frames(t)
	lines := strings.Fields(stdout)
	equal(t, len(lines), 20)
	for _, line := range lines {
		equal(t, line, strings.Repeat(line[:1], 99))
	}
}

func TestAClientThatDoesNotReadHoldsWritesUpToALimit(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	d, s, a := attached(t, emulator.AttachOptions{MaxQueuedBytes: size + 16}, "", "stdout=1", "")
	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	fails(t, a.WriteStdout(gaveUp, make([]byte, size)), context.Canceled)
	equal(t, a.QueuedBytes(), size+8)
	fails(t, a.WriteStdout(t.Context(), []byte("x")), emulator.ErrQueueFull)
	d.complete("box", 0)
	equal(t, len(s.rest(t)), size+8)
}

func TestStdinOnceClosesInputAndKeepsTheConnectionUntilTheExit(t *testing.T) {
	t.Parallel()
	d, s, a := attached(t, emulator.AttachOptions{}, `"OpenStdin":true,"StdinOnce":true`, "stdin=1&stdout=1", "read ahead,")
	before := len(d.Timeline().Checkpoints)
	fmt.Fprint(s, "\x00more")
	expect.NoError(t, s.CloseWrite())
	expect.EventuallyTrue(t, "the end of the input", a.StdinClosed)
	equal(t, string(a.TakeStdin())+string(a.TakeStdin()), "read ahead,\x00more")
	equal(t, len(d.Timeline().Checkpoints), before+1)

	input := func() string {
		s, _ := d.upgrade("POST /containers/box/attach?stream=1&stdin=1&stdout=1", "", "again")
		expect.NoError(t, s.CloseWrite())
		all := d.Attachments()
		expect.EventuallyTrue(t, "the end of the input", all[len(all)-1].StdinClosed)
		return string(all[len(all)-1].TakeStdin())
	}
	equal(t, input(), "")
	expect.NoError(t, a.WriteStdout(t.Context(), []byte("after")))
	a.End()
	equal(t, d.inspect("box", "State.Status")+fmt.Sprint(a.Closed()), "runningfalse")
	d.complete("box", 0)
	equal(t, s.rest(t)[8:], "after")
	d.must("POST /containers/box/start", "")
	equal(t, input(), "again")
}

func TestWithoutStdinOnceTheEndOfInputEndsOnlyTheAttachment(t *testing.T) {
	t.Parallel()
	d, s, a := attached(t, emulator.AttachOptions{}, `"OpenStdin":true`, "stdin=1&stdout=1", "x")
	expect.NoError(t, s.CloseWrite())
	equal(t, s.rest(t), "")
	equal(t, string(a.TakeStdin())+" "+d.inspect("box", "State.Status"), "x running")
}

func TestTooMuchInputOrALostClientEndsTheAttachment(t *testing.T) {
	t.Parallel()
	_, s, a := attached(t, emulator.AttachOptions{MaxStdinBytes: 4}, `"OpenStdin":true`, "stdin=1", "")
	fmt.Fprint(s, "12345")
	<-a.Done()

	d, s, a := attached(t, emulator.AttachOptions{}, "", "stdin=1&stdout=1", "ignored")
	expect.NoError(t, s.Close())
	<-a.Done()
	equal(t, fmt.Sprint(len(a.TakeStdin()), len(d.Attachments()), " ", d.inspect("box", "State.Status")), "0 0 running")
}

func TestAttachRefusalsHaveTheEnginesShape(t *testing.T) {
	t.Parallel()
	d := startScripted(t)
	d.run("box", "")
	d.run("terminal", `"Tty":true`)
	d.run("paused", "")
	d.must("POST /containers/paused/pause", "")
	for target, want := range map[string]string{
		"missing/attach?stream=1":    "404 No such container: missing\r\n",
		"paused/attach?stream=1":     "409 container paused is paused, unpause the container before attach\r\n",
		"terminal/attach?stream=1":   "501 Mockingbird: TTY attach is not implemented",
		"box/attach?stream=1&logs=1": "501 Mockingbird: attach mode is not implemented",
		"box/attach?stream=1&x=1":    "501 Mockingbird: attach mode is not implemented",
	} {
		_, response := d.upgrade("POST /containers/"+target, "", "")
		body, err := io.ReadAll(response.Body)
		expect.NoError(t, err)
		equal(t, fmt.Sprint(response.StatusCode, " ", reply{body: string(body)}.message()), want)
	}
	equal(t, d.send("POST /containers/box/attach?stream=1", "").status, http.StatusNotImplemented)
	s, _ := d.upgrade("POST /containers/box/attach?stream=1", "", "")
	equal(t, s.rest(t), "")
}
