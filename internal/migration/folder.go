package migration

import (
	"errors"
	"io/fs"
	"strings"
)

const maxBytes = 1 << 30

var errTooLarge = errors.New("more than 1 GiB of SQL")

type file struct{ name, content string }

func readFolder(fsys fs.FS) (step, error) {
	var s step
	parts := []string{"files"}
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".sql") || strings.HasSuffix(name, "down.sql") {
			return err
		}
		content, err := fs.ReadFile(fsys, name)
		s.files = append(s.files, file{name, string(content)})
		parts = append(parts, name, string(content))
		return err
	})
	s.key = digest(parts...)
	return s, err
}

func digestTree(fsys fs.FS) (string, error) {
	if fsys == nil {
		return "", nil
	}
	s, err := readFolder(fsys)
	return s.key, err
}
