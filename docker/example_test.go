package docker_test

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
)

// These examples use the emulator, so that they run anywhere. For your own
// engine, write docker.Default(t).
func Example() {
	exampletest.Run(func(t testing.TB) {
		engine := docker.At(t, emulator.Start(t, emulator.Options{}).Host)
		fmt.Println(engine.Run(t, docker.Options{Image: "busybox", Command: []string{"echo", "hello"}}))
	})
	// Output: hello
}

func ExampleContainer_Exec() {
	exampletest.Run(func(t testing.TB) {
		engine := docker.At(t, emulator.Start(t, emulator.Options{}).Host)
		box := engine.Start(t, docker.Options{Image: "busybox", Hostname: "app", Command: []string{"sleep", "3600"}})
		result, err := box.Exec(t.Context(), "hostname")
		if err != nil {
			t.Fatal(err)
		}
		fmt.Print(result.Stdout)
	})
	// Output: app
}
