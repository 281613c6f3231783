//go:build unix

package supervisor_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/supervisor"
)

const asCommand = "SUPERVISOR_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		syscall.Exit(supervisor.Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// command runs the supervisor with an engine that does not exist.
func command(t testing.TB, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "XDG_STATE_HOME="+t.TempDir(), "DOCKER_HOST=unix://"+t.TempDir()+"/none", "GOFLAGS=-vet=off")
	return cmd
}

// withGo has cmd find a shell script for its go.
func withGo(t *testing.T, cmd *exec.Cmd, script string) *exec.Cmd {
	dir := t.TempDir()
	// Through a shell, because a file that this process has open for writing may be busy to exec.
	if err := exec.Command("sh", "-c", `printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0"`, dir+"/go", script).Run(); err != nil {
		t.Fatal(err)
	}
	cmd.Env = append(cmd.Env, "PATH="+dir+":"+os.Getenv("PATH"))
	return cmd
}

func wantOutcome(t *testing.T, cmd *exec.Cmd, status int, text string) string {
	t.Helper()
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status || !strings.Contains(string(output), text) {
		t.Errorf("%q gave status %d, want %d and %q:\n%s", cmd.Args[1:], got, status, text, output)
	}
	return string(output)
}

func TestHelpNamesOurOwnFlag(t *testing.T) {
	t.Parallel()
	wantOutcome(t, command(t, "-h"), 0, "-emulate")
}

func TestGoTestGetsItsArgumentsAndGivesItsStatus(t *testing.T) {
	t.Parallel()
	wantOutcome(t, command(t, "-v", "-run", "Arguments|Tagged", "./testdata/suite", "-args", "a b", "-emulate"), 0,
		"arguments: [\"a b\" \"-emulate\"]\n--- PASS: TestArguments")
	wantOutcome(t, command(t, "-list", "Tagged", "./testdata/suite"), 0, "TestTagged")
	wantOutcome(t, command(t, "-count=never"), 2, "invalid value")
}

// This is all that gotestsum needs.
func TestWithJSONNothingElseIsOnStandardOutput(t *testing.T) {
	t.Parallel()
	cmd := command(t, "-json", "-run", "Failure", "./testdata/suite")
	output, _ := cmd.Output()
	for line := range strings.Lines(string(output)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %q", line)
		}
	}
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), `"Action":"fail"`) {
		t.Errorf("status %d:\n%s", cmd.ProcessState.ExitCode(), output)
	}
}

func TestWhatItAddsGivesWayToTheUsersFlags(t *testing.T) {
	t.Parallel()
	const ssh = "DOCKER_HOST=ssh://127.0.0.1:1"
	for _, c := range []struct{ env, args, want string }{
		{"A=", "-race ./...", "test -race ./... | -tags=supervised -vet=off"},
		{"GOFLAGS=-tags=mine", "", "test | -tags=supervised -tags=mine"},
		{"GOFLAGS=", "", "test | -tags=supervised -from-go-env"},
		{"A=", "-emulate -count=3", "test -count=1 -count=3 |"},
		{ssh, "./...", "test -p 1 ./... |"},
		{ssh, "-C dir ./...", "test -C dir -p 1 ./... |"},
		{ssh, "-p=4 ./...", "test -p=4 ./... |"},
	} {
		cmd := withGo(t, command(t, strings.Fields(c.args)...), `if [ "$1" = env ]; then echo -from-go-env; else echo "$* | $GOFLAGS"; fi`)
		cmd.Env = append(cmd.Env, c.env)
		wantOutcome(t, cmd, 0, c.want)
	}
}

func TestTheEmulatorTakesTheClustersPlaceButLeavesLocalServers(t *testing.T) {
	t.Parallel()
	for choice, want := range map[string]string{"kubernetes": "engine: docker", "local": "engine: local"} {
		cmd := withGo(t, command(t, "-emulate"), `echo "engine: $ZUKHRUF_TESTING_ENGINE"`)
		cmd.Env = append(cmd.Env, "ZUKHRUF_TESTING_ENGINE="+choice)
		wantOutcome(t, cmd, 0, want)
	}
}

// stubborn starts a go that reports TERM and lives on, and returns its output.
func stubborn(t *testing.T) (*exec.Cmd, *bufio.Scanner) {
	return started(t, `trap 'echo got TERM' TERM; echo started; while :; do sleep 0.1; done 2>/dev/null`)
}

// started runs script for go, and returns its output after the first line.
func started(t *testing.T, script string) (*exec.Cmd, *bufio.Scanner) {
	cmd := withGo(t, command(t), script)
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	lines := bufio.NewScanner(output)
	lines.Scan()
	return cmd, lines
}

func TestTestsThatIgnoreASignalAreKilled(t *testing.T) {
	t.Parallel()
	for name, second := range map[string]bool{"after five seconds": false, "at a second signal": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd, lines := stubborn(t)
			began := time.Now()
			_ = cmd.Process.Signal(syscall.SIGTERM)
			if lines.Scan(); lines.Text() != "got TERM" {
				t.Errorf("the signal was not forwarded: %q", lines.Text())
			}
			if second {
				_ = cmd.Process.Signal(syscall.SIGHUP)
			}
			for lines.Scan() { // until the whole group is gone
			}
			_ = cmd.Wait()
			if status, waited := cmd.ProcessState.ExitCode(), time.Since(began) >= 5*time.Second; status != 143 || waited == second {
				t.Errorf("status %d after %v", status, time.Since(began))
			}
		})
	}
}

func TestATestGetsItsGraceThoughGoHasDiedOfTheSignal(t *testing.T) {
	t.Parallel()
	cmd, lines := started(t, `(trap 'sleep 0.3; echo tidied; exit' TERM; echo started; while :; do sleep 0.1; done) 2>/dev/null & wait`)
	began := time.Now()
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if lines.Scan(); lines.Text() != "tidied" {
		t.Error("the test was killed before it had acted on the signal")
	}
	_ = cmd.Wait()
	if status := cmd.ProcessState.ExitCode(); status != 143 || time.Since(began) >= 5*time.Second {
		t.Errorf("status %d after %v", status, time.Since(began))
	}
}

func TestTheTestsDieWithAKilledSupervisor(t *testing.T) {
	t.Parallel()
	cmd, lines := stubborn(t)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	lines.Scan() // the supervisor is now certainly past telling its watchdog
	_ = cmd.Process.Kill()
	for lines.Scan() {
		t.Errorf("the tests live on: %q", lines.Text())
	}
	_ = cmd.Wait()
}

func TestAProcessThatATestLeftIsKilled(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	cmd := command(t, "-run", "Straggler", "./testdata/suite")
	cmd.Env = append(cmd.Env, "PIPE="+path)
	wantOutcome(t, cmd, 0, "ok")
	_ = pipe.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(pipe); err != nil {
		t.Errorf("the straggler lives on: %v", err)
	}
}

func TestItSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	for variable, want := range map[string]string{"XDG_STATE_HOME=/dev/null": "cannot write to the state folder", "PATH=": `"go": executable file not found`} {
		cmd := command(t)
		cmd.Env = append(cmd.Env, variable)
		if output := wantOutcome(t, cmd, 1, want); strings.Count(output, "\n") != 1 {
			t.Errorf("want one line:\n%s", output)
		}
	}
}

// BenchmarkOverhead alternates a cached go test with the same under the built command.
func BenchmarkOverhead(b *testing.B) {
	built := filepath.Join(b.TempDir(), "supervisor")
	timed := func(command ...string) time.Duration {
		began := time.Now()
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
		return time.Since(began)
	}
	timed("go", "build", "-o", built, "../cmd/zukhruf-docker-tests")
	plain, supervised := []string{"go", "test", "-run=Arguments", "./testdata/suite"}, []string{built, "-run=Arguments", "./testdata/suite"}
	timed(plain...)
	timed(supervised...)
	var added time.Duration
	for b.Loop() {
		added += timed(supervised...) - timed(plain...)
	}
	b.ReportMetric(added.Seconds()*1000/float64(b.N), "ms-added")
}
