package reexec

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// The init functions of the user's packages run again in a role's process. They may read a
// file or a variable, so that process starts where this one started, and with the same
// variables. The role itself needs the current ones, such as a PATH that leads to ssh. So
// whatever t.Chdir and t.Setenv have changed is passed along, and is applied after the
// init functions.
var (
	startDir, _ = syscall.Getwd() // unlike os.Getwd, it adds no input to go test's cache
	startEnv    = environment()
)

const (
	dirVariable = variable + "_DIR"
	setPrefix   = variable + "_SET_"
	unsetPrefix = variable + "_UNSET_"
)

// environment returns the variables of this process, less those of this package.
func environment() map[string]string {
	all := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); name != "" && !strings.HasPrefix(name, variable) {
			all[name] = value
		}
	}
	return all
}

// startAsThisProcessDid gives cmd the first working directory and variables of this
// process, and the changes that [applyChanges] makes.
func startAsThisProcessDid(cmd *exec.Cmd) {
	env, now := maps.Clone(startEnv), environment()
	for name, value := range now {
		if old, was := startEnv[name]; !was || old != value {
			env[setPrefix+name] = value
		}
	}
	for name := range startEnv {
		if _, still := now[name]; !still {
			env[unsetPrefix+name] = ""
		}
	}
	if dir, _ := syscall.Getwd(); dir != startDir {
		if _, err := os.Stat(startDir); err == nil {
			cmd.Dir, env[dirVariable] = startDir, dir
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		cmd.Env = append(cmd.Env, name+"="+env[name])
	}
}

// applyChanges gives a role's process the working directory and the variables that its
// parent had when it started this one.
func applyChanges() {
	// The names came from an environment, so they are valid. The folder may have gone with its
	// test, but then the role has no use for it.
	for _, entry := range os.Environ() {
		key, value, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, setPrefix); ok {
			_ = os.Setenv(name, value)
		} else if name, ok := strings.CutPrefix(key, unsetPrefix); ok {
			_ = os.Unsetenv(name)
		} else if key == dirVariable {
			_ = os.Chdir(value)
		} else {
			continue
		}
		_ = os.Unsetenv(key)
	}
}
