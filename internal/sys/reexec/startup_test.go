package reexec_test

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const reporter reexec.Role = "surroundings"

// atInit stands for a user's package that reads a file and variables as it initialises.
var atInit = surroundings()

func surroundings() string {
	_, err := os.Stat("startup_test.go")
	added, isAdded := os.LookupEnv("REEXEC_ADDED")
	_, hasPath := os.LookupEnv("PATH")
	return fmt.Sprintf("file: %t, added: %t %q, home: %s, path: %t\n", err == nil, isAdded, added, os.Getenv("HOME"), hasPath)
}

func init() {
	reporter.Serve(func([]string) error {
		_, err := fmt.Print(atInit, surroundings())
		return err
	})
}

func TestInitSeesTheStartOfTheProcessAndTheRoleSeesTheTestsChanges(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("REEXEC_ADDED", "a=b\nc")
	t.Setenv("HOME", "/changed")
	t.Setenv("PATH", "") // so that it is restored
	expect.NoError(t, os.Unsetenv("PATH"))
	want := atInit + surroundings()

	child := expect.Value(reporter.Command())(t)
	expect.Equal(t, "a child's report", string(expect.Value(child.Output())(t)), want)

	output, orphansEnd, err := os.Pipe()
	expect.NoError(t, err)
	defer output.Close()
	input := expect.Value(os.Open(os.DevNull))(t)
	expect.NoError(t, reporter.Orphan(input, orphansEnd), orphansEnd.Close(), input.Close())
	expect.Equal(t, "an orphan's report", string(expect.Value(io.ReadAll(output))(t)), want)
}
