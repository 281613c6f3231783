// Package testcache tells go test about files that only a test's child processes read.
package testcache

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// packageDir is the folder of the package under test, in which go test starts the binary. Its
// links are resolved before the tests run, or each folder above it would become an input too.
// If either call fails, DependOn covers only the test's own module.
var (
	packageDir, _  = os.Getwd()
	physicalDir, _ = filepath.EvalSymlinks(packageDir)
)

// DependOn makes go test run the tests again, instead of reporting a cached pass, once one of
// the files or folders has changed. The paths are absolute.
func DependOn(paths ...string) {
	for _, path := range paths {
		// go test records each Stat, but ignores a path that does not begin with the root of the
		// test's module. So a file of another module is named through "..", without cleaning.
		if relative, err := filepath.Rel(physicalDir, path); err == nil {
			path = packageDir + string(filepath.Separator) + relative
		}
		_, _ = os.Stat(path) // a file that is missing is recorded too
	}
}

// DependOnModule is [DependOn] for every file of the test's module, for a child process that
// may read any of them.
var DependOnModule = sync.OnceFunc(func() {
	for dir, below := packageDir, ""; dir != below; dir, below = filepath.Dir(dir), dir {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			DependOnTree(dir)
			return
		}
	}
})

// DependOnTree is [DependOn] for the files under root, except those in .git and node_modules.
// It returns the regular ones. For a folder that is listed, go test records each file's size
// and time.
func DependOnTree(root string) (files []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // a child process cannot read it either
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.Type().IsRegular():
			files = append(files, path)
		}
		return nil
	})
	return files
}
