package ssh

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

//go:embed directory.sh
var directoryScript string

const (
	// interpreter is the remote command that runs a script. It means the same in
	// every login shell, including fish and csh. It reads the script from the first
	// line of its input, so the login shell never sees a file name.
	interpreter = `sh -c 'read -r script && eval "$(printf %b "$script")"'`
	// outputMarker is printed first by the script, to separate its output from whatever
	// the login shell prints.
	outputMarker = "zukhruf-testing: begun\n"
)

// ErrNoShell means that the script of an operation never started, as when the
// login has a forced command.
var ErrNoShell = errors.New("the login cannot run sh")

// scriptErrors gives the meaning of directory.sh's exit statuses.
var scriptErrors = map[int]error{
	70: errors.New("path escapes from parent"),
	71: fs.ErrNotExist,
	72: fs.ErrExist,
	73: fs.ErrPermission,
}

// Directory is a folder on the host. Its methods take slash-separated names
// with no ".." in them, and follow only those links that stay inside it.
type Directory struct {
	Host *Host
	Path string
}

// Make makes the directory, which anyone can write to, inside a new parent that
// only the user can enter.
func (d Directory) Make(ctx context.Context) error { return d.do(ctx, "make", ".", nil) }

// Remove removes what Make made. It fails with [fs.ErrPermission] if another
// user's files are in the way.
func (d Directory) Remove(ctx context.Context) error { return d.do(ctx, "remove", ".", nil) }

// Mkdir makes a folder and its parents, which anyone can write to.
func (d Directory) Mkdir(ctx context.Context, name string) error {
	return d.do(ctx, "mkdir", name, nil)
}

// WriteFile writes a file with exactly this mode.
func (d Directory) WriteFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error {
	return d.do(ctx, "write", name, content, octal(mode))
}

// ReadFile returns a file's content.
func (d Directory) ReadFile(ctx context.Context, name string) ([]byte, error) {
	return d.output(ctx, "read", name, nil)
}

// Chmod sets a file's mode.
func (d Directory) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return d.do(ctx, "chmod", name, nil, octal(mode))
}

// Symlink makes name a link to target.
func (d Directory) Symlink(ctx context.Context, target, name string) error {
	return d.do(ctx, "symlink", name, nil, target)
}

// octal formats a mode for chmod. It has five digits, because with fewer GNU
// chmod keeps a folder's setgid bit.
func octal(mode fs.FileMode) string {
	bits := mode.Perm()
	for flag, bit := range map[fs.FileMode]fs.FileMode{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return fmt.Sprintf("%05o", uint32(bits))
}

func (d Directory) do(ctx context.Context, operation, name string, input []byte, args ...string) error {
	_, err := d.output(ctx, operation, name, input, args...)
	return err
}

func (d Directory) output(ctx context.Context, operation, name string, input []byte, args ...string) ([]byte, error) {
	output, err := d.Host.script(ctx, input, append([]string{operation, d.Path, name}, args...))
	if err != nil {
		return nil, &fs.PathError{Op: operation, Path: strings.TrimSuffix(d.Path+"/"+name, "/."), Err: err}
	}
	return output, nil
}

func (h *Host) script(ctx context.Context, input []byte, args []string) ([]byte, error) {
	script := "printf %s " + shell.Quote(outputMarker) + "; set --"
	for _, arg := range args {
		if strings.ContainsRune(arg, 0) {
			return nil, fmt.Errorf("%w: a name has a NUL byte", fs.ErrInvalid)
		}
		script += " " + shell.Quote(arg)
	}
	select {
	case h.scriptSlots <- struct{}{}:
		defer func() { <-h.scriptSlots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	result, err := withFreeSession(ctx, h, func(l *login) (commandResult, error) {
		return l.run(ctx, interpreter, oneLine(script+"\n"+directoryScript), input)
	})
	_, output, ran := bytes.Cut(result.stdout, []byte(outputMarker))
	switch {
	case err != nil:
		return nil, err
	case !ran:
		return nil, fmt.Errorf("%w on %s: %w", ErrNoShell, h.name, result.err())
	case scriptErrors[result.status] != nil:
		return nil, scriptErrors[result.status]
	case result.status != 0:
		return nil, result.err()
	}
	return output, nil
}

// oneLine encodes a script as a line of ASCII that printf's %b decodes.
func oneLine(script string) []byte {
	var line []byte
	for _, b := range []byte(script) {
		if b < ' ' || b > '~' || b == '\\' {
			line = fmt.Appendf(line, `\0%03o`, b)
		} else {
			line = append(line, b)
		}
	}
	return append(line, '\n')
}
