package docker_test

import (
	"cmp"
	"context"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker/internal/probe"
	"github.com/zukhruf-testing/zukhruf/emulator"
)

const emulatedProbe = "zukhruf-probe:1"

// emulated returns an emulator that has the probe as a Program.
func emulated(t testing.TB) *emulator.Server {
	return emulator.Start(t, emulator.Options{Images: map[string]emulator.Image{emulatedProbe: {
		Entrypoint: []string{"/probe"},
		Volumes:    []string{"/anonymous"},
		Program: func(ctx context.Context, p *emulator.Process) int {
			return probe.Run(ctx, probe.System{
				Args: p.Args[1:], Getenv: p.Getenv, Hostname: p.Hostname, User: cmp.Or(p.User, "0"), Dir: p.Dir,
				Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr, Signals: p.Signals,
				ReadFile: p.ReadFile, WriteFile: p.WriteFile, MkdirAll: p.MkdirAll, Stat: p.Stat,
				Listen: p.Listen, ListenPacket: p.ListenPacket, Dial: p.Dial,
			})
		},
	}}})
}
