// Package exampletest gives an Example function, which has no test, the
// [testing.TB] that an acquisition takes.
package exampletest

import (
	"context"
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/spytest"
)

// Run runs test, then its cleanups. A failure is printed, which spoils the
// example's output.
func Run(test func(t testing.TB)) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	outcome := spytest.Run(example{ctx: ctx}, func(t testing.TB) {
		defer cancel()
		test(t)
	})
	if outcome.Failed {
		fmt.Print("FAIL\n", outcome.Log)
	}
}

// example has the methods that fixtures call and the spy leaves out.
type example struct {
	testing.TB
	ctx context.Context
}

func (example) Helper()                    {}
func (example) Name() string               { return "Example" }
func (e example) Context() context.Context { return e.ctx }
