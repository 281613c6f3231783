// Package suite is a user's tests, which need no engine.
package suite

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

func TestArguments(*testing.T) { fmt.Printf("arguments: %q\n", flag.Args()) }

func TestFailure(t *testing.T) { t.Fatal("as intended") }

// TestStraggler leaves a process behind, which holds the pipe in $PIPE open.
func TestStraggler(t *testing.T) {
	pipe, err := os.OpenFile(os.Getenv("PIPE"), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	straggler := exec.Command("sleep", "600")
	straggler.Stdout = pipe
	if err := straggler.Start(); err != nil {
		t.Fatal(err)
	}
}
