// Package childtest runs part of a test in a child process, to see what a user
// of go test would see: the real failure output, a crash, or a kill.
package childtest

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const variable = "ZUKHRUF_TESTING_CHILD_TEST"

// Command returns a command that runs the calling test again, with flags for
// the test binary. In that child, Command runs body and ends the test.
func Command(t *testing.T, body func(t *testing.T), flags ...string) *exec.Cmd {
	t.Helper()
	if os.Getenv(variable) == t.Name() {
		body(t)
		t.SkipNow() // the rest is the parent's; a test that has failed stays failed
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), self, append([]string{"-test.run=" + pattern}, flags...)...)
	// The race detector otherwise sleeps for a second at exit.
	cmd.Env = append(os.Environ(), variable+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// InChild reports whether this process was started by a [Command].
func InChild() bool { return os.Getenv(variable) != "" }

// Fails runs a [Command], requires that it fails and says each of want, and
// returns its output.
func Fails(t *testing.T, cmd *exec.Cmd, want ...string) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err == nil {
		t.Fatalf("the child passed, want a failure that says %q:\n%s", want, output)
	}
	for _, w := range want {
		if !strings.Contains(string(output), w) {
			t.Fatalf("the child's failure (%v) does not say %q:\n%s", err, w, output)
		}
	}
	return string(output)
}

// Silent runs a [Command], and requires that it passes and prints nothing of its own.
func Silent(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if rest := verdict.ReplaceAll(output, nil); err != nil || len(rest) > 0 {
		t.Fatalf("want a silent pass, got %v:\n%s", err, output)
	}
}

// verdict matches what a test binary itself prints when it passes.
var verdict = regexp.MustCompile(`(?m)^(PASS|coverage: .*)\r?\n`)
