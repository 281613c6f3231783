package supervisor

import (
	"errors"
	"os"
	"os/exec"
)

var forwarded []os.Signal

// runGroup is never reached, since Windows is refused first.
func runGroup(*exec.Cmd, <-chan os.Signal, func(int)) (int, error) { return 0, errors.ErrUnsupported }
