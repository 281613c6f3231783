package migration

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A file is one migration, as it was read.
type file struct {
	name, content string
	tool          tool // as far as the folder shows
	noTransaction bool // a file beside it says so
}

// refusal is the error for input that could be misread.
func refusal(format string, args ...any) error {
	return fmt.Errorf(format+" (schema.Migrator can run the files with their own tool)", args...)
}

// readFolder finds the migrations in fsys and reads them, in order.
func readFolder(fsys fs.FS) (step, error) {
	if fsys == nil {
		return step{}, errors.New("the file system is nil")
	}
	t := &tree{fsys: fsys}
	paths, err := t.list(nil, ".")
	if err != nil {
		return step{}, err
	}
	names, err := choose(paths)
	if err != nil {
		return step{}, err
	}
	if len(names) == 0 {
		return step{}, refusal("there is no .sql file to apply in the folder%s", t.root())
	}
	others := map[string]bool{}
	for _, p := range paths {
		if !isSQL(p) {
			others[p] = true
		}
	}
	files := make([]file, len(names))
	d := newDigester()
	for i, n := range names {
		f := file{name: n.path, tool: n.tool}
		if others[path.Join(n.folder, "tern.conf")] {
			f.tool = ternTool
		}
		if f.content, err = t.read(n.path); err != nil {
			return step{}, err
		}
		if settings := settingsOf(n); others[settings] {
			if f.noTransaction, err = readSettings(t, settings); err != nil {
				return step{}, err
			}
		}
		files[i] = f
		d.add(f.name, f.content, strconv.Itoa(int(f.tool)), strconv.FormatBool(f.noTransaction))
	}
	return step{key: digest("files", d.sum()), files: files}, nil
}

// choose returns the files to apply, in order.
func choose(paths []string) ([]name, error) {
	var names []name
	for _, p := range paths {
		if isCodeMigration(p) {
			return nil, refusal("%s is a migration that is not a .sql file", p)
		}
		if isSQL(p) {
			if n := parseName(p); n.role != undo {
				names = append(names, n)
			}
		}
	}
	slices.SortStableFunc(names, name.compare)
	for i := 1; i < len(names); i++ {
		switch a, b := names[i-1], names[i]; {
		// Only Flyway looks in more than one folder.
		case a.folder != b.folder && (a.tool != flywayTool || b.tool != flywayTool):
			return nil, refusal("%s and %s are in different folders: choose one with fs.Sub, or order several with schema.Steps", a.path, b.path)
		case b.role == unordered:
			return nil, refusal("%s has no version in its name, so its place beside %s is unknown: number it, as in 1_name.sql, or order the files with schema.Steps", b.path, a.path)
		case a.compare(b) == 0:
			return nil, refusal("%s and %s have the same version", a.path, b.path)
		}
	}
	return fromLastBaseline(names), nil
}

// fromLastBaseline drops what the newest baseline stands for.
func fromLastBaseline(sorted []name) []name {
	var last name
	for _, n := range sorted {
		if n.role == baseline {
			last = n
		}
	}
	if last.path == "" {
		return sorted
	}
	return slices.DeleteFunc(sorted, func(n name) bool {
		return n.role <= versioned && n.path != last.path && n.version.compare(last.version) <= 0
	})
}

// settingsOf returns where Flyway or Diesel would keep a migration's settings.
func settingsOf(n name) string {
	if n.tool == flywayTool {
		return n.path + ".conf"
	}
	return path.Join(path.Dir(n.path), "metadata.toml")
}

var transactionSetting = regexp.MustCompile(`^(?:executeInTransaction|run_in_transaction)\s*=\s*(true|false)\s*(?:#.*)?$`)

func readSettings(t *tree, name string) (noTransaction bool, err error) {
	content, err := t.read(name)
	if err != nil {
		return false, err
	}
	if content, err = decode(content); err != nil {
		return false, fmt.Errorf("%s: %w", name, err)
	}
	number := 0
	for line := range strings.Lines(content) {
		number++
		line = strings.TrimSpace(line)
		if m := transactionSetting.FindStringSubmatch(line); m != nil {
			noTransaction = m[1] == "false"
		} else if line != "" && line[0] != '#' {
			return false, refusal("%s:%d: the setting %.60q is not supported", name, number, line)
		}
	}
	return noTransaction, nil
}
