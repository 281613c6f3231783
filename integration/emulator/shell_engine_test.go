//go:build engine && testbed

package emulator_test

import (
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// With -update, it records the output again.
func TestBusyBoxGivesTheRecordedOutput(t *testing.T) {
	t.Parallel()
	got := runScripts(t, docker.Default(t).Start(t, docker.Options{Image: "busybox", Command: []string{"sleep", "infinity"}}))
	if *update {
		expect.NoError(t, os.WriteFile(shellOutput, []byte("=== "+strings.Join(got, "\n=== ")), 0o644))
	}
	equal(t, got, sections(t, shellOutput))
}
