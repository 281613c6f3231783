package supervisor

import (
	"errors"
	"os"
	"os/exec"
)

var forwarded []os.Signal

func supported() error {
	return errors.New("Windows is not supported: a run is stopped as a process group, which Windows lacks. " + //nolint:staticcheck // a proper noun
		"Use plain go test, where each test process has a watchdog")
}

func runGroup(*exec.Cmd, <-chan os.Signal, func(int)) (int, error) { return 0, supported() }
