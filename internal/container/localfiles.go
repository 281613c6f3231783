package container

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// localFiles is the path of a directory on this machine.
type localFiles string

func (l localFiles) Mkdir(ctx context.Context, name string) error {
	return l.within(ctx, func(root *os.Root) error {
		made := ""
		for part := range strings.SplitSeq(name, "/") {
			made = filepath.Join(made, part)
			if info, err := root.Stat(made); err == nil && info.IsDir() {
				continue
			}
			if err := root.MkdirAll(made, 0o777); err != nil {
				return err
			}
			if err := root.Chmod(made, 0o777); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l localFiles) WriteFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error {
	return l.within(ctx, func(root *os.Root) error {
		if err := root.WriteFile(name, content, 0o600); err != nil {
			return err
		}
		return root.Chmod(name, mode)
	})
}

func (l localFiles) ReadFile(ctx context.Context, name string) (content []byte, err error) {
	err = l.within(ctx, func(root *os.Root) (err error) {
		content, err = root.ReadFile(name)
		return err
	})
	return content, err
}

func (l localFiles) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return l.within(ctx, func(root *os.Root) error { return root.Chmod(name, mode) })
}

func (l localFiles) Symlink(ctx context.Context, target, name string) error {
	return l.within(ctx, func(root *os.Root) error { return root.Symlink(target, name) })
}

func (l localFiles) within(ctx context.Context, operation func(*os.Root) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(l))
	if err != nil {
		return err
	}
	defer root.Close()
	return operation(root)
}
