// Package exampletest gives an Example function, which has no test, the
// [testing.TB] that an acquisition takes.
package exampletest

import (
	"fmt"
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/standalonetb"
)

// Run runs test, then its cleanups. A failure is printed, which spoils the
// example's output.
func Run(test func(t testing.TB)) {
	if !standalonetb.Run(standalonetb.Options{Name: "Example", Output: os.Stdout}, test) {
		fmt.Println("FAIL")
	}
}
