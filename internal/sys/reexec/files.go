package reexec

import (
	"os"
	"os/exec"
	"strconv"
)

// PassFiles gives open files to a [Role.Command] that has no arguments of its
// own. The child gets them from [PassedFiles].
func PassFiles(cmd *exec.Cmd, files ...*os.File) error {
	for _, f := range files {
		descriptor, err := inherit(cmd, f)
		if err != nil {
			return err
		}
		cmd.Args = append(cmd.Args, strconv.FormatUint(uint64(descriptor), 10))
	}
	return nil
}

// PassedFiles returns the files of [PassFiles], given the role's arguments.
// This process's own children do not inherit them.
func PassedFiles(args []string) (files []*os.File, err error) {
	closeInheritedOnExec()
	for _, arg := range args {
		descriptor, err := strconv.ParseUint(arg, 10, strconv.IntSize)
		if err != nil {
			return nil, err
		}
		files = append(files, os.NewFile(uintptr(descriptor), "passed file "+arg))
	}
	return files, nil
}
