package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/sys/freeport"
	"github.com/zukhruf-testing/zukhruf/internal/sys/gobuild"
	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
	"github.com/zukhruf-testing/zukhruf/internal/sys/testcache"
)

// name is what messages call the program.
func (o Options) name() string {
	if o.Package == "" && len(o.Command) > 0 {
		return o.Command[0]
	}
	return cmp.Or(o.Package, "a program")
}

// args returns the program's arguments, without its name.
func (o Options) args() []string {
	if o.Package == "" {
		return o.Command[1:]
	}
	return o.Command
}

func (o Options) validate(serve bool) error {
	switch {
	case o.Package == "" && len(o.Command) == 0:
		return errors.New("Options.Package or Options.Command is required")
	case o.ReadyTimeout < 0 || o.StopTimeout < 0:
		return errors.New("Options.ReadyTimeout and Options.StopTimeout must not be negative")
	}
	for name := range o.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("Options.Env has %q, which cannot be the name of a variable", name)
		}
	}
	texts := slices.Concat(o.args(), slices.Collect(maps.Values(o.Env)))
	if i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(text, "\x00") }); i >= 0 {
		return fmt.Errorf("%q has a NUL byte, which no argument or variable can hold", texts[i])
	}
	if serve && !slices.ContainsFunc(texts, func(text string) bool { return withPort(text, 1) != text }) {
		return errors.New("the program is not told where to listen: put {port} or {addr} in Options.Command or Options.Env")
	}
	return nil
}

// withPort fills in the placeholders. Port 0, which is that of Start, leaves them as they are.
func withPort(text string, port uint16) string {
	if port == 0 {
		return text
	}
	return strings.NewReplacer("{port}", strconv.Itoa(int(port)), "{addr}", freeport.Addr(port)).Replace(text)
}

// command is a program that is ready to run. A restart runs the same one, whatever has happened
// to the test's environment and working directory since.
type command struct {
	path, dir string
	args      []string
	inherited []string
	env       map[string]string
}

// newCommand finds or builds the program.
func newCommand(ctx context.Context, owner fixture.Owner, o Options) (c command, err error) {
	c = command{args: slices.Clone(o.args()), env: map[string]string{}}
	maps.Copy(c.env, o.Env)
	if c.dir, err = filepath.Abs(o.Dir); err != nil {
		return c, err
	}
	if info, err := os.Stat(c.dir); err != nil {
		return c, fmt.Errorf("Options.Dir: %w", err)
	} else if !info.IsDir() {
		return c, fmt.Errorf("Options.Dir: %s is not a folder", c.dir)
	}
	c.inherited = append(os.Environ(), "PWD="+c.dir)
	if o.Package != "" {
		defer owner.Progress(func() string { return "building " + o.Package })()
		c.path, err = buildPackage(ctx, c.dir, o.Package)
	} else {
		c.path, err = findProgram(c.dir, o.Command[0])
	}
	testcache.DependOnModule() // the program may read scripts, templates or configuration
	return c, err
}

func buildPackage(ctx context.Context, dir, pkg string) (string, error) {
	testDir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	target := gobuild.Target{Dir: testDir, Package: pkg, CoverMode: testing.CoverMode()}
	if first, _, _ := strings.Cut(filepath.ToSlash(pkg), "/"); first == "." || first == ".." || filepath.IsAbs(pkg) {
		// The go command runs in the package's own folder, which may belong to another module.
		folder, err := locate(dir, pkg)
		if info, statErr := os.Stat(folder); err == nil && statErr == nil && info.IsDir() {
			target.Dir, target.Package = folder, "."
		}
	}
	return gobuild.Program(ctx, target)
}

func findProgram(dir, name string) (path string, err error) {
	if strings.Contains(filepath.ToSlash(name), "/") {
		if name, err = locate(dir, name); err != nil {
			return "", err
		}
	}
	if path, err = exec.LookPath(name); err == nil {
		testcache.DependOn(path)
	}
	return path, err
}

// locate makes a path absolute: from dir if it exists there, and otherwise from the test's folder.
func locate(dir, path string) (string, error) {
	inDir := filepath.Join(dir, path)
	if _, err := os.Stat(inDir); err == nil && !filepath.IsAbs(path) {
		return inDir, nil
	}
	return filepath.Abs(path)
}

func (c command) spec(port uint16) proctree.Spec {
	spec := proctree.Spec{Path: c.path, Dir: c.dir, Env: slices.Clone(c.inherited)}
	for _, arg := range c.args {
		spec.Args = append(spec.Args, withPort(arg, port))
	}
	for _, name := range slices.Sorted(maps.Keys(c.env)) {
		spec.Env = append(spec.Env, name+"="+withPort(c.env[name], port))
	}
	return spec
}
