// Package leaktest finds goroutines that a test has left running. It is not a
// third-party library because Go would add that to the requirements of every user.
package leaktest

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// gracePeriod is how long goroutines get to end by themselves.
const gracePeriod = 2 * time.Second

// Main is a TestMain that fails if the tests pass but leave a goroutine running.
func Main(m *testing.M) { os.Exit(Run(m.Run)) }

// Run returns the exit status of tests, or 1 if they pass but leave a goroutine running.
func Run(tests func() int) int {
	check := Start()
	if status := tests(); status != 0 {
		return status
	}
	if err := check(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// Start notes which goroutines exist. The function that it returns waits for
// all later ones to end, and otherwise gives their stacks as an error.
func Start() (check func() error) {
	before := stacks()
	return func() error {
		for deadline := time.Now().Add(gracePeriod); ; time.Sleep(5 * time.Millisecond) {
			var leaked []string
			for id, stack := range stacks() {
				// Once os/signal has been used, its goroutine runs for good.
				if before[id] == "" && !strings.Contains(stack, "os/signal.loop") {
					leaked = append(leaked, stack)
				}
			}
			if len(leaked) == 0 {
				return nil
			}
			if time.Now().After(deadline) {
				slices.Sort(leaked)
				return fmt.Errorf("goroutines are still running:\n\n%s", strings.Join(leaked, "\n\n"))
			}
		}
	}
}

// stacks returns the stack of each goroutine but the caller's, by its id.
func stacks() map[string]string {
	for size := 1 << 16; ; size *= 4 {
		dump := make([]byte, size)
		if n := runtime.Stack(dump, true); n < size {
			byID := map[string]string{}
			for _, stack := range strings.Split(string(dump[:n]), "\n\n")[1:] {
				id, _, _ := strings.Cut(strings.TrimPrefix(stack, "goroutine "), " ")
				byID[id] = stack
			}
			return byID
		}
	}
}
