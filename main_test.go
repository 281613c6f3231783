package zukhruf_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf"
)

const scenario = "ZUKHRUF_MAIN_SCENARIO"

func TestMain(m *testing.M) {
	os.Exit(zukhruf.Main(m, func(t testing.TB) {
		if os.Getenv(scenario) == "" {
			return
		}
		dir := t.TempDir()
		t.Setenv("SHARED_DIR", dir)
		t.Log("a quiet note")
		t.Cleanup(func() {
			fmt.Println("cleanup 1: failed", t.Failed(), "cancelled", t.Context().Err() != nil)
		})
		t.Cleanup(func() {
			fmt.Println("cleanup 2")
			if os.Getenv(scenario) == "bad cleanup" {
				t.Fatal("the cleanup broke")
			}
		})
		if os.Getenv(scenario) == "bad setup" {
			t.Fatal("the setup broke")
		}
	}))
}

func TestMainCleansUpAfterTheTests(t *testing.T) {
	if what := os.Getenv(scenario); what != "" {
		_, err := os.Stat(os.Getenv("SHARED_DIR"))
		if fmt.Println("the test ran:", err); what == "bad test" {
			t.Fail()
		}
		return
	}
	t.Parallel()
	for _, c := range []struct {
		scenario, flag string
		status         int
		want, never    string
	}{
		{"fine", "", 0, "the test ran: <nil>\nPASS\ncleanup 2\ncleanup 1: failed false cancelled true\n", "a quiet note"},
		{"fine", "-test.v", 0, "a quiet note", "FAIL"},
		{"fine", "-test.list=.", 0, t.Name(), "cleanup"},
		{"bad setup", "", 1, "a quiet note\nthe setup broke\nFAIL", "the test ran"},
		{"bad test", "", 1, "cleanup 1: failed true", "PASS"},
		{"bad cleanup", "", 1, "the cleanup broke\ncleanup 1: failed true", "panic"},
	} {
		cmd := exec.Command(os.Args[0], strings.Fields("-test.run="+t.Name()+" "+c.flag)...)
		cmd.Env = append(os.Environ(), scenario+"="+c.scenario, "GORACE=atexit_sleep_ms=0")
		output, _ := cmd.CombinedOutput()
		got := regexp.MustCompile(`coverage: .*\n`).ReplaceAllString(string(output), "")
		if cmd.ProcessState.ExitCode() != c.status || !strings.Contains(got, c.want) || strings.Contains(got, c.never) {
			t.Errorf("%s %s: status %d, want %d, with %q and without %q:\n%s", c.scenario, c.flag, cmd.ProcessState.ExitCode(), c.status, c.want, c.never, got)
		}
	}
}

func TestAPassIsReplayedOnlyWhileWhatSetupReadIsUnchanged(t *testing.T) {
	t.Parallel()
	first, second := rand.Text(), rand.Text()
	for _, run := range []struct {
		scenario string
		cached   bool
	}{{first, false}, {first, true}, {second, false}} {
		cmd := exec.Command("go", "test", "-vet=off", "-run=^$", ".")
		cmd.Env = append(os.Environ(), scenario+"="+run.scenario)
		if output, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(output), "(cached)") != run.cached {
			t.Fatalf("%v; want cached: %v\n%s", err, run.cached, output)
		}
	}
}
