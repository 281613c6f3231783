package emulator

import (
	"errors"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// The checks in this file need to know what is in a container's image. They are
// made only for a pulled one, since a program of the test's own may stand for an
// image with any users and directories.

// checkExecUser refuses a user[:group] that the container's files do not name.
func (c containerRecord) checkExecUser(tx *service.Tx, spec string) error {
	if c.Program != stockProgram || spec == "" {
		return nil
	}
	view := c.view(tx, true)
	missing := func(name, file string) bool {
		entries, err := view.ReadFile(file) // fails under a bind mount, which may have any name
		_, notNumber := strconv.Atoi(name)
		return name != "" && notNumber != nil && err == nil && !strings.Contains("\n"+string(entries), "\n"+name+":")
	}
	user, group, _ := strings.Cut(spec, ":")
	if missing(user, "/etc/passwd") {
		return refusal.Invalid("unable to find user %s: no matching entries in passwd file", user)
	} else if missing(group, "/etc/group") {
		return refusal.Invalid("unable to find group %s: no matching entries in group file", group)
	}
	return nil
}

// checkExecDir returns the runtime's error for a working directory that an exec
// cannot enter, and the exit code that the exec then gets.
func (c containerRecord) checkExecDir(tx *service.Tx, dir string) (exitCode int, err error) {
	const failed = "OCI runtime exec failed: exec failed: "
	if dir == "" {
		return 0, nil
	} else if !path.IsAbs(dir) {
		return couldNotStartCode, refusal.Failed(failed + "Cwd must be an absolute path")
	}
	f, err := c.view(tx, true).Stat(dir, true)
	if err == nil && !f.Mode.IsDir() {
		err = syscall.ENOTDIR
	}
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENOENT) && c.Program == stockProgram {
		return notFoundCode, refusal.Invalid(failed+"unable to start container process: chdir to cwd (%q) set in config.json failed: %v", dir, err)
	}
	return 0, nil
}
