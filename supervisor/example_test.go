//go:build unix

package supervisor_test

import (
	"fmt"

	"github.com/zukhruf-testing/zukhruf/supervisor"
)

// A project's own task runner can supervise go test without the command.
func ExampleMain() {
	status := supervisor.Main([]string{"-c", "-o", "/dev/null", "./testdata/suite"})
	fmt.Println("exit status", status)
	// Output: exit status 0
}
