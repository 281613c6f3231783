//go:build unix

package reexec

import (
	"os"
	"os/exec"
)

// inherit returns the descriptor that f will have in the child.
func inherit(cmd *exec.Cmd, f *os.File) (uintptr, error) {
	cmd.ExtraFiles = append(cmd.ExtraFiles, f)
	return uintptr(2 + len(cmd.ExtraFiles)), nil
}
