package emulator_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/emulator"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// In a test, [emulator.Start] takes the place of New, Listen and Close.
func Example() {
	e := must(emulator.New(emulator.Options{Images: map[string]emulator.Image{
		"greeter": {Program: func(_ context.Context, p *emulator.Process) int {
			fmt.Fprintln(p.Stdout, "hello from", p.Args[0])
			return 0
		}},
	}}))
	defer e.Close()
	docker := must(client.New(client.WithHost("tcp://" + must(e.Listen("tcp", "")).String())))
	defer docker.Close()

	ctx := context.Background()
	id := must(docker.ContainerCreate(ctx, client.ContainerCreateOptions{Image: "greeter"})).ID
	must(docker.ContainerStart(ctx, id, client.ContainerStartOptions{}))
	logs := must(docker.ContainerLogs(ctx, id, client.ContainerLogsOptions{ShowStdout: true, Follow: true}))
	defer logs.Close()
	must(stdcopy.StdCopy(os.Stdout, os.Stderr, logs))
	// Output: hello from greeter
}
