package docker_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestACommandThatHangsOrIsSlowDoesNotFailTheWait(t *testing.T) {
	t.Parallel()
	for name, firstIsSlow := range map[string]bool{"the first hangs": false, "the first is slow and the rest hang": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var probes atomic.Int32
			second := make(chan struct{})
			program := func(ctx context.Context, p *emulator.Process) int {
				if p.Args[0] == "probe" {
					switch probes.Add(1) {
					case 1:
						if firstIsSlow {
							<-second
							return 0
						}
					case 2:
						if close(second); !firstIsSlow {
							return 0
						}
					}
				}
				<-ctx.Done()
				return 1
			}
			server := emulator.Start(t, emulator.Options{Images: map[string]emulator.Image{"app": {Program: program}}})
			docker.At(t, server.Host).Serve(t, docker.Options{
				Image: "app", Command: []string{"serve"}, Port: 80, Ready: docker.ReadyExec("probe"), ReadyTimeout: 10 * time.Second,
			})
			expect.Equal(t, "probing again", probes.Load() > 1, true)
		})
	}
}
