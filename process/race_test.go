//go:build race

package process_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/process"
)

func TestARaceInTheProgramFailsTheTest(t *testing.T) {
	t.Parallel()
	// The program is killed, so its exit code cannot tell, and its own log_path is overridden.
	o := app("race", "", "serve", "{addr}")
	o.Env = map[string]string{"GORACE": "log_path=stderr"}
	spytest.Fails(t, func(t testing.TB) { expect.NoError(t, process.Serve(t, o).Stop(t.Context(), 0)) }, "race detected in the program", "DATA RACE", "main.race")
}
