package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
)

var runName = regexp.MustCompile(NamePrefix + `[0-9a-f]{16}-[0-9a-f]{16}`)

// HasRunName reports whether text, such as a path, contains a name from [Record.NewName].
func HasRunName(path string) bool { return runName.MatchString(path) }

// madeName reports whether NewName could have given name to this run.
func (r Record) madeName(name string) bool {
	rest, ok := strings.CutPrefix(name, r.namePrefix())
	return ok && validID.MatchString(rest)
}

// MakeDirectory makes the local directory that n names, and returns its path. It is
// inside the record, so that only this user can reach it on the host and the
// reaper deletes nothing elsewhere. Any user in a container can write to it.
func (r Record) MakeDirectory(n *Note) (string, error) {
	path := filepath.Join(r.path(n.Name), engine.InnerDirectory)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return path, os.Chmod(path, 0o777)
}

// RemoveDirectory removes the directory that n names, and then n.
func (r Record) RemoveDirectory(ctx context.Context, n *Note) error {
	var err error
	switch {
	case !r.madeName(n.Name):
	case n.Endpoint.Scheme() == "ssh":
		err = engine.RemoveRemoteDirectory(ctx, n.Endpoint, n.Name, r.ownHelper)
	default:
		err = engine.RemoveLocalDirectory(ctx, n.Endpoint, r.path(n.Name), r.ownHelper)
	}
	if err != nil {
		return err
	}
	return n.Forget()
}

// ownHelper is an [engine.HelperOwner]. It forgets the container's note once the engine
// has answered. If the container is left then, the directory's own note still makes the
// reaper look for it.
func (r Record) ownHelper(e *engine.Engine, use func(name string, labels map[string]string) error) error {
	n, err := r.write(e, Note{Kind: Container, Name: r.NewName(), Stage: Pending})
	if err != nil {
		return err
	}
	if err = use(n.Name, label.OfRun(r.ID)); err != nil && !engine.Refused(err) {
		return err
	}
	return errors.Join(err, n.Forget())
}
