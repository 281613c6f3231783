// Package testcache tells go test about files that only a test's child processes read.
package testcache

import (
	"os"
	"path/filepath"
)

// packageDir is the folder of the package under test, in which go test starts the binary.
var packageDir, _ = os.Getwd() // without it, DependOn covers only the test's own module

// DependOn makes go test run the tests again, instead of reporting a cached pass, once one of
// the files or folders has changed. The paths are absolute.
func DependOn(paths ...string) {
	physicalDir, _ := filepath.EvalSymlinks(packageDir) // if this fails, so does Rel
	for _, path := range paths {
		// go test records each Stat, but ignores a path that does not begin with the root of the
		// test's module. So a file of another module is named through "..", without cleaning.
		if relative, err := filepath.Rel(physicalDir, path); err == nil {
			path = packageDir + string(filepath.Separator) + relative
		}
		_, _ = os.Stat(path) // a file that is missing is recorded too
	}
}
