// Package gobuild builds a Go main package the way that this program was built, once per process.
package gobuild

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
	"github.com/zukhruf-testing/zukhruf/internal/sys/testcache"
)

// Builds use the environment that the process started with. All tests share a build, so it
// must not depend on one test's t.Setenv of HOME or PATH.
var (
	environment          = os.Environ()
	goCommand, goMissing = exec.LookPath("go")
)

// Target is what to build.
type Target struct {
	Dir       string // where to run the go command
	Package   string
	CoverMode string // empty for no coverage
}

// build is the state of one target. Only a success is remembered, since a failure may be due to
// one caller's context.
type build struct {
	turn    chan struct{} // holds a value while a caller uses the other fields
	dir     *scratch.Dir  // kept reachable, or the garbage collector would release its lock
	program string
}

var builds sync.Map // from Target to *build

// Program returns the path of the target's executable, which lasts as long as this process.
// It makes the target's source files inputs of go test's cache.
func Program(ctx context.Context, target Target) (string, error) {
	entry, _ := builds.LoadOrStore(target, &build{turn: make(chan struct{}, 1)})
	b := entry.(*build)
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if b.program == "" {
		if err := b.run(ctx, target); err != nil {
			return "", err
		}
	}
	return b.program, nil
}

func (b *build) run(ctx context.Context, target Target) (err error) {
	if goMissing != nil {
		return fmt.Errorf("building it needs the go command: %w", goMissing)
	}
	importPath, sources, err := list(ctx, target)
	if err != nil {
		return err
	}
	testcache.DependOn(sources...)
	if b.dir == nil {
		if b.dir, err = scratch.New(); err != nil {
			return err
		}
	}
	program := filepath.Join(b.dir.Path, "bin", path.Base(importPath))
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	args := append([]string{"build", "-o", program}, flags()...)
	if target.CoverMode != "" {
		args = append(args, "-covermode="+target.CoverMode)
	}
	if err := b.compile(ctx, target.Dir, append(args, "--", target.Package)); err != nil {
		return err
	}
	b.program = program
	return nil
}

// compile runs the go command so that neither its compilers nor its temporary files outlive
// this process.
func (b *build) compile(ctx context.Context, dir string, args []string) error {
	output, err := os.Create(filepath.Join(b.dir.Path, "output"))
	if err != nil {
		return err
	}
	defer output.Close()
	env := append(environmentIn(dir), "GOTMPDIR="+b.dir.Path)
	tree, err := proctree.Start(ctx, proctree.Spec{Path: goCommand, Args: args, Dir: dir, Env: env}, output)
	if err != nil {
		return err
	}
	select {
	case <-tree.Exited():
	case <-ctx.Done():
	}
	if err := cmp.Or(tree.Stop(ctx, 0), ctx.Err()); err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	status, err := tree.Wait()
	if err == nil && status.Code != 0 {
		printed, _ := os.ReadFile(output.Name()) // only for the message
		return fmt.Errorf("go build %v:\n%s", status, printed)
	}
	return err
}

func environmentIn(dir string) []string { return append(slices.Clone(environment), "PWD="+dir) }

// flags returns those of this program's build flags that a target shares.
func flags() []string {
	shared := []string{"-buildvcs=false"} // as in go test and go run
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if slices.Contains([]string{"-race", "-msan", "-asan", "-tags", "-trimpath"}, setting.Key) {
				shared = append(shared, setting.Key+"="+setting.Value)
			}
		}
	}
	return shared
}

// Race reports whether this program, and so every target, is built with the race detector.
func Race() bool { return slices.Contains(flags(), "-race=true") }
