//go:build engine

package docker_test

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// life is a whole test that starts one container.
func life(b *testing.B, e *docker.Engine, image string) {
	if outcome := spytest.Run(b, func(t testing.TB) { e.Start(t, docker.Options{Image: image, Command: []string{"idle"}}) }); outcome.Failed {
		b.Fatal(outcome.Log)
	}
}

// BenchmarkStart alternates Start and its cleanup with the three bare calls.
func BenchmarkStart(b *testing.B) {
	var ours, bare time.Duration
	for b.Loop() {
		ours += timed(func() { life(b, eng, image) })
		bare += timed(func() {
			id := expect.Value(api.ContainerCreate(b.Context(), client.ContainerCreateOptions{Config: &container.Config{Image: image, Cmd: []string{"idle"}}}))(b).ID
			expect.Value(api.ContainerStart(b.Context(), id, client.ContainerStartOptions{}))(b)
			expect.Value(api.ContainerRemove(b.Context(), id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true}))(b)
		})
	}
	b.ReportMetric(ours.Seconds()*1000/float64(b.N), "ms/fixture")
	b.ReportMetric(ours.Seconds()/bare.Seconds(), "x-bare")
}

// BenchmarkEmulatedLife compares a fixture's whole life on the two engines.
func BenchmarkEmulatedLife(b *testing.B) {
	const batch = 100
	onEmulator := docker.At(b, emulated(b).Host)
	var genuine, imitated time.Duration
	for b.Loop() {
		genuine += timed(func() { life(b, eng, image) })
		imitated += timed(func() {
			for range batch {
				life(b, onEmulator, emulatedProbe)
			}
		}) / batch
	}
	b.ReportMetric(imitated.Seconds()*1000/float64(b.N), "ms/emulated")
	b.ReportMetric(genuine.Seconds()/imitated.Seconds(), "x-faster")
}

// BenchmarkBytes moves 10 MB and 100 MB by each way in and out of a container.
func BenchmarkBytes(b *testing.B) {
	for _, where := range []struct {
		name, image string
		engine      *docker.Engine
	}{{"engine", image, eng}, {"emulator", emulatedProbe, docker.At(b, emulated(b).Host)}} {
		for _, megabytes := range []int{10, 100} {
			line := strings.Repeat("x", 99) + "\n"
			data := bytes.Repeat([]byte(line), megabytes*10_000)
			c := where.engine.Start(b, docker.Options{
				Image: where.image, Command: []string{"flood", strconv.Itoa(megabytes * 10_000), line, "+", "write", "/done", "", "+", "idle"},
			})
			expect.Value(c.Exec(b.Context(), steps("await /done")...))(b)
			bench := func(way string, move func(b *testing.B)) {
				b.Run(fmt.Sprintf("%s/%s/%dMB", where.name, way, megabytes), func(b *testing.B) {
					b.SetBytes(int64(len(data)))
					for b.Loop() {
						move(b)
					}
				})
			}
			bench("exec", func(b *testing.B) {
				cmd := c.Command(b.Context(), steps("copy")...)
				cmd.Stdin, cmd.Stdout = bytes.NewReader(data), io.Discard
				expect.NoError(b, cmd.Run())
			})
			expect.NoError(b, c.CopyTo(b.Context(), docker.File{Target: "/big", Content: data}))
			bench("copy-in", func(b *testing.B) {
				expect.NoError(b, c.CopyTo(b.Context(), docker.File{Target: "/big", Content: data}))
			})
			bench("copy-out", func(b *testing.B) {
				expect.Equal(b, "the size", len(expect.Value(c.ReadFile(b.Context(), "/big"))(b)), len(data))
			})
			bench("logs", func(b *testing.B) { expect.Equal(b, "the size", len(expect.Value(c.Logs(b.Context()))(b)), len(data)) })
			expect.NoError(b, c.Cleanup(b.Context()))
		}
	}
}
