// Package reexec starts this same program again in another role, so that a
// fixture can have a second process with no TestMain and nothing to install.
package reexec

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// A process takes a role only if both this variable and its os.Args[0] name it. So a
// process that has merely inherited the variable does not.
const variable = "ZUKHRUF_TESTING_ROLE"

// Role is the name of something that the program can do instead of its main.
type Role string

// Serve runs main and exits, if this process was started in the role. Call it
// from an init function. An error from main goes to stderr.
func (r Role) Serve(main func(args []string) error) {
	r.serveAs(r.name(), main)
}

// A launcher only starts another process, and needs none of the role's code. So it runs
// here, before most of the program's other packages have initialised.
func init() {
	r := Role(os.Getenv(variable))
	r.serveAs(r.launcherName(), func(args []string) error {
		closeInheritedOnExec()
		_, err := r.start(program, r.name(), os.Stdin, os.Stdout, args)
		return err
	})
}

func (r Role) serveAs(name string, main func(args []string) error) {
	if os.Getenv(variable) != string(r) || len(os.Args) == 0 || os.Args[0] != name {
		return
	}
	applyChanges()
	// Not os.Exit, which under the race detector first sleeps for a second.
	if err := main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// Command returns a child process in the role, which the terminal's signals do
// not reach. The role has the current working directory and environment. The init
// functions that run before it see the ones that this process started with.
func (r Role) Command(args ...string) (*exec.Cmd, error) { return r.command(program, r.name(), args) }

// CommandOf is [Role.Command] for another program, which has the role too.
func (r Role) CommandOf(program string) *exec.Cmd { return r.commandAt(program, r.name(), nil) }

// Orphan starts a process in the role, outside the process tree that an IDE would kill,
// and does not wait for it. To get it out of the tree, it starts a launcher, which starts
// the process and exits at once. With a nil output, what the process prints is discarded.
func (r Role) Orphan(stdin, output *os.File, args ...string) error {
	launcher, err := r.start(programForOrphan, r.launcherName(), stdin, output, args)
	if err == nil {
		go func() { _ = launcher.Wait() }() // its failure is in the output
	}
	return err
}

func (r Role) name() string         { return "zukhruf-" + string(r) }
func (r Role) launcherName() string { return r.name() + "-launcher" }

func (r Role) start(find func() (string, error), name string, stdin, output *os.File, args []string) (*exec.Cmd, error) {
	cmd, err := r.command(find, name, args)
	if err != nil {
		return nil, err
	}
	if cmd.Stdin = stdin; output != nil {
		cmd.Stdout, cmd.Stderr = output, output
	}
	return cmd, cmd.Start()
}

// program returns a path of this program.
func program() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // good even after go test has deleted the binary
	}
	return os.Executable()
}

func (r Role) command(find func() (string, error), name string, args []string) (*exec.Cmd, error) {
	path, err := find()
	if err != nil {
		return nil, err
	}
	return r.commandAt(path, name, args), nil
}

func (r Role) commandAt(path, name string, args []string) *exec.Cmd {
	cmd := &exec.Cmd{
		Path:        path,
		Args:        append([]string{name}, args...),
		Env:         []string{variable + "=" + string(r)},
		SysProcAttr: detached(),
	}
	startAsThisProcessDid(cmd)
	return cmd
}
