package crash_test

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func watch(t *testing.T, test, text string) (stop func()) {
	stop, err := crash.Watch(test, crash.Message(text))
	if err != nil {
		t.Fatal(err)
	}
	return stop
}

func TestOnlyACrashIsReportedAndOnlyForTestsThatItCutOff(t *testing.T) {
	t.Parallel()
	const all = "<running> <package> <footer>"
	for name, c := range map[string]struct {
		end  func(*testing.T)
		want string
	}{
		"a panic in another goroutine": {func(*testing.T) { go panic("boom"); select {} }, all},
		"a timeout":                    {func(*testing.T) { select {} }, all},
		"a panic in a bubble":          {func(t *testing.T) { synctest.Test(t, func(*testing.T) { panic("boom") }) }, all},
		// Here the testing package knows whose failure it is, and has run that test's cleanups.
		"a panic in the test":  {func(*testing.T) { panic("boom") }, "<package> <footer>"},
		"a nil dereference":    {func(*testing.T) { (*new(*os.ProcAttr)).Dir = "" }, "<package> <footer>"},
		"a panic in a cleanup": {func(t *testing.T) { t.Cleanup(func() { panic("boom") }) }, "<package> <footer>"},
		"an exit":              {func(*testing.T) { os.Exit(1) }, ""},
		"a kill":               {func(*testing.T) { self, _ := os.FindProcess(os.Getpid()); _ = self.Kill(); select {} }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			timeout := "-test.timeout=5m"
			if name == "a timeout" {
				timeout = "-test.timeout=3s"
			}
			output := childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
				crash.SetFooter("<footer>\n")
				watch(t, "TestRunning", "<running>")
				watch(t, crash.PackageTest, "<package>")
				watch(t, "TestPassed", "<passed>")()
				runtime.GC() // it must not close the reporter's pipes
				c.end(t)
			}, timeout))
			for _, text := range strings.Fields(all + " <passed>") {
				if got, want := strings.Count(output, text), strings.Count(c.want, text); got != want {
					t.Errorf("%s is printed %d times, want %d:\n%s", text, got, want, output)
				}
			}
		})
	}
}

func TestAPassingProcessIsSilentWhateverItStillHolds(t *testing.T) {
	t.Parallel()
	childtest.Silent(t, childtest.Command(t, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { watch(t, t.Name(), "held") })
	}))
}

func TestTheReporterDoesNotHoldAPipeThatATestPutInPlaceOfStderr(t *testing.T) {
	t.Parallel()
	childtest.Silent(t, childtest.Command(t, func(t *testing.T) {
		captured, replacement, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		original := os.Stderr
		os.Stderr = replacement
		watch(t, t.Name(), "held")
		os.Stderr = original
		replacement.Close()
		if n, err := captured.Read(make([]byte, 1)); n != 0 || err == nil {
			t.Errorf("read %d bytes and %v, want the pipe's end", n, err)
		}
	}, "-test.timeout=1m"))
}
