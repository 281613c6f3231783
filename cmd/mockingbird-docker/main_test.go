package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

func TestServeAttachesOnAPortAndOnASocket(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "serve") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	for flag, value := range map[string]string{"--port": "0", "--socket": filepath.Join(dir, "docker.sock")} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			output, stdout := io.Pipe()
			code := make(chan int, 1)
			go func() {
				defer stdout.Close()
				code <- command.Run(ctx, []string{"serve", flag, value, "--log", "off"}, stdout, stdout)
			}()
			first, _ := bufio.NewReader(output).ReadString('\n')
			go io.Copy(io.Discard, output) //nolint:errcheck // it ends with the command
			url, ok := strings.CutPrefix(strings.TrimSpace(first), "docker emulator listening on ")
			if !ok {
				t.Fatalf("the first line is %q", first)
			}
			if got, err := runEcho(ctx, strings.Replace(url, "http://", "tcp://", 1)); got != "hello\n" || err != nil {
				t.Errorf("got %q, %v", got, err)
			}
			if stop(); <-code != 0 {
				t.Error("the command failed")
			}
		})
	}
}

func runEcho(ctx context.Context, host string) (string, error) {
	docker, err := client.New(client.WithHost(host))
	if err != nil {
		return "", err
	}
	defer docker.Close()
	pull, err := docker.ImagePull(ctx, "busybox", client.ImagePullOptions{})
	if err != nil {
		return "", err
	}
	if err := pull.Wait(ctx); err != nil {
		return "", err
	}
	created, err := docker.ContainerCreate(ctx, client.ContainerCreateOptions{Config: &container.Config{Image: "busybox", Cmd: []string{"echo", "hello"}}})
	if err != nil {
		return "", err
	}
	attached, err := docker.ContainerAttach(ctx, created.ID, client.ContainerAttachOptions{Stream: true, Stdout: true})
	if err != nil {
		return "", err
	}
	defer attached.Close()
	if _, err := docker.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return "", err
	}
	var stdout strings.Builder
	_, err = stdcopy.StdCopy(&stdout, io.Discard, attached.Reader)
	return stdout.String(), err
}
