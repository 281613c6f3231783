// Package shell is the stock program's POSIX shell and its everyday commands.
// They reach files, ports and the clock only through a [Container].
//
// Scripts are parsed by mvdan.cc/sh. That module's interpreter is not used,
// because several of its builtins and expansions go to the host's files, users
// and pipes whatever handlers it is given.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

// Container is everything outside itself that a process can reach.
type Container interface {
	// Files runs one file operation, which takes effect wholly or not at all.
	Files(ctx context.Context, do func(*vfs.View) error) error
	Now() time.Time
	SleepUntil(ctx context.Context, due time.Time) error
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	Resolve(host string) (netip.Addr, error)

	// Run runs the image's program as the process p, and returns its exit code.
	Run(ctx context.Context, p Process) int
	// Go runs job in the background, and returns its process id. The job's context
	// ends with the container, or when cancel is called.
	Go(args []string, job func(context.Context)) (pid int, cancel func(), err error)
	// Reserve counts a command that runs at the same time as its shell, until release
	// is called. It fails if the container has too many. Go calls it for its job.
	Reserve() (release func(), err error)
	// SignalMain sends a signal to process 1.
	SignalMain(number int)
}

// Process is one command that runs in a container.
type Process struct {
	Container Container
	Args, Env []string
	Dir       string
	Hostname  string
	User      string   // user[:group]
	Groups    []string // supplementary
	Umask     fs.FileMode

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	PID     int
	Signals <-chan os.Signal // nil unless the process is the container's main one
	Started time.Time
	Depth   int // how many commands and functions have led to this one
}

// The limits that keep a script from exhausting the memory of the emulator's process.
const (
	maxDepth  = 200
	maxScript = 256 << 10
	maxWords  = 1 << 20   // of a command or a for loop, after expansion
	maxData   = 256 << 20 // of a file, a variable, or input that must be read whole
)

// Exit codes.
const (
	usageError    = 2
	cannotExecute = 126
	notFound      = 127
	signalled     = 128 // plus the signal's number
	killed        = signalled + 9
	brokenPipe    = signalled + 13
)

// Run runs the script or the command that p.Args[0] names. If there is none, it
// prints nothing and found is false.
func Run(ctx context.Context, p Process) (code int, found bool) {
	if name, file, ok := p.findProgram(ctx, p.Args[0]); ok {
		return p.runFile(ctx, name, file), true
	}
	c, ok := commands[path.Base(p.Args[0])]
	if !ok {
		return notFound, false
	}
	return c.call(ctx, p), true
}

// NotFound says that there is no such command, and returns the exit code for that.
func NotFound(p Process) int {
	fmt.Fprintf(p.Stderr, "%s: not found: Mockingbird's stock program has only a shell and everyday commands\n", p.Args[0])
	return notFound
}

func (p *Process) account() accounts.Account { return accounts.Lookup(p.User) }

// findProgram looks for a regular file at name or, if that has no slash, for an
// executable one in PATH.
func (p *Process) findProgram(ctx context.Context, name string) (found string, file vfs.File, ok bool) {
	if strings.Contains(name, "/") {
		file, err := p.stat(ctx, name, true)
		return name, file, err == nil && file.Mode.IsRegular()
	}
	err := p.Container.Files(ctx, func(v *vfs.View) (err error) {
		for dir := range strings.SplitSeq(spec.Getenv(p.Env, "PATH"), ":") {
			found = path.Join(dir, name)
			if file, err = v.Stat(p.abs(found), true); err == nil && file.Mode.IsRegular() && file.Mode&0o111 != 0 {
				return nil
			}
		}
		return fs.ErrNotExist
	})
	return found, file, err == nil
}

// which returns the path of an external command, or "".
func (p *Process) which(ctx context.Context, name string) string {
	if found, file, ok := p.findProgram(ctx, name); ok && file.Mode&0o111 != 0 {
		return found
	} else if _, ok := commands[path.Base(name)]; ok {
		return "/bin/" + path.Base(name)
	}
	return ""
}

// runFile runs a script with the interpreter on its first line, or else with sh.
func (p *Process) runFile(ctx context.Context, name string, file vfs.File) int {
	first, _, _ := strings.Cut(string(file.Data[:min(len(file.Data), 256)]), "\n")
	interpreter := []string{"sh"}
	if rest, ok := strings.CutPrefix(first, "#!"); ok && strings.TrimSpace(rest) != "" {
		interpreter = strings.Fields(rest)
	}
	switch {
	case file.Mode&0o111 == 0:
		fmt.Fprintf(p.Stderr, "%s: Permission denied\n", name)
	case strings.ContainsRune(first, 0):
		fmt.Fprintf(p.Stderr, "%s: Mockingbird runs scripts, and cannot run a binary\n", name)
	default:
		return p.spawn(ctx, slices.Concat(interpreter, []string{name}, p.Args[1:]))
	}
	return cannotExecute
}

var (
	errTooDeep      = errors.New("commands and functions are nested too deeply")
	errTooManyWords = errors.New("argument list too long")
)

// spawn runs another command with p's settings. If p is the main process, so is
// that command, as after an exec.
func (p *Process) spawn(ctx context.Context, args []string) int {
	child := *p
	if child.Args, child.Depth = args, p.Depth+1; child.Depth > maxDepth {
		fmt.Fprintf(p.Stderr, "%s: %v\n", args[0], errTooDeep)
		return usageError
	}
	return p.Container.Run(ctx, child)
}

// fork returns p's settings for a new process that starts now.
func (p *Process) fork() *Process {
	child := *p
	child.PID, child.Signals, child.Started = 0, nil, p.Container.Now()
	return &child
}
