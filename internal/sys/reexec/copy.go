package reexec

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

const (
	copyPattern = "zukhruf-testing-program-v1-*.exe"
	// copyGrace protects a new copy from removal until the process that wrote it has opened
	// it.
	copyGrace = time.Minute
)

// programForOrphan returns a path of this program for a process that outlives this one.
// Windows cannot delete a running program, and go test fails if it cannot delete the test
// binary within two seconds. So on Windows it returns the path of a copy.
func programForOrphan() (string, error) {
	if runtime.GOOS != "windows" {
		return program()
	}
	file, err := heldCopy()
	if err != nil {
		return "", fmt.Errorf("copying this program to the temporary folder: %w", err)
	}
	return file.Name(), nil
}

// heldCopy stays open, which on Windows keeps other processes from removing it.
var heldCopy = sync.OnceValues(func() (*os.File, error) { return copyProgram(os.TempDir()) })

// copyProgram puts a copy of this program in dir, and opens it for reading. A
// program cannot remove its own file on Windows, so it first removes the copies
// of earlier processes. That fails, as it should, for those that are in use.
func copyProgram(dir string) (*os.File, error) {
	entries, _ := os.ReadDir(dir) // a failure to remove old copies must not fail a test
	for _, entry := range entries {
		if ours, _ := filepath.Match(copyPattern, entry.Name()); ours {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > copyGrace {
				_ = os.Remove(filepath.Join(dir, entry.Name()))
			}
		}
	}
	path, err := program()
	if err != nil {
		return nil, err
	}
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	target, err := os.CreateTemp(dir, copyPattern)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(target, source)
	// A file that is open for writing cannot be run.
	if err := errors.Join(err, target.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(target.Name()))
	}
	return os.Open(target.Name())
}
