package acquire

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/crash"
)

const (
	// KeepVariable names the variable that, set to "failed", keeps a failed
	// test's containers and databases.
	KeepVariable = "ZUKHRUF_TESTING_KEEP"
	keepFailed   = "failed"

	keepHint = "to keep a failed test's containers and databases and look into them, run it with " + KeepVariable + "=" + keepFailed
)

// A process gives the hint once: in the log of its first failure or, if it
// crashes first, in the crash's report.
var hintOnCrash, hintInLog sync.Once

// KeepSetting reports whether the user asks for failed tests' fixtures to be kept.
func KeepSetting() (bool, error) {
	value := os.Getenv(KeepVariable)
	if value != "" && value != keepFailed {
		return false, fmt.Errorf("%s is %q: set it to %q to keep the fixtures of failed tests, or leave it empty", KeepVariable, value, keepFailed)
	}
	return value == keepFailed, nil
}

// KeepRequested is [KeepSetting] for an acquisition, which calls it before it
// makes anything. It fails the test if the variable has an unknown value.
func KeepRequested(t testing.TB) bool {
	requested, err := KeepSetting()
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
	if !requested {
		hintOnCrash.Do(func() { crash.SetFooter("zukhruf: " + keepHint + "\n") })
	}
	return requested
}

// Keep reports whether a fixture is to outlive its test. Call it from the
// fixture's cleanup function, if there is still something to keep.
func Keep(t testing.TB) bool {
	if !Failed(t) {
		return false
	}
	t.Helper()
	requested, _ := KeepSetting() // the acquisition has reported a bad value
	if !requested {
		hintAtKeeping(t)
	}
	return requested
}

func hintAtKeeping(t testing.TB) {
	t.Helper()
	first := false
	hintInLog.Do(func() { first = true })
	if first {
		hintOnCrash.Do(func() {})
		crash.SetFooter("")
		t.Log(keepHint)
	}
}

// Failed is t.Failed for a cleanup function. It is also true while the test
// panics: the testing package runs the cleanups first, and only then records
// that failure.
func Failed(t testing.TB) bool { return t.Failed() || unwinding() && !t.Skipped() }

// unwinding reports whether the caller runs because its goroutine is panicking
// or exiting. A test that exits fails, unless it was skipped.
func unwinding() bool {
	var callers [64]uintptr
	for _, pc := range callers[:runtime.Callers(2, callers[:])] {
		if name := runtime.FuncForPC(pc - 1).Name(); name == "runtime.gopanic" || name == "runtime.Goexit" {
			return true
		}
	}
	return false
}
