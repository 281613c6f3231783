package migration

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A file is one migration, read and decoded.
type file struct {
	name, text    string
	tool          tool // as far as the folder and the file's name show it
	noTransaction bool // its settings file turns the transaction off
}

// refusal returns the error for input that we might misread.
func refusal(format string, args ...any) error {
	return fmt.Errorf(format+" (schema.Migrator can run the files with their own tool)", args...)
}

// A folder is the user's file system, as it is searched for migrations.
type folder struct {
	tree  *tree
	paths []string          // of all its files
	known map[string]bool   // the same paths
	texts map[string]string // the files that have been read, decoded
}

// has reports whether there is a file at the path that the elements make.
func (f *folder) has(elements ...string) bool { return f.known[path.Join(elements...)] }

func (f *folder) text(file string) (string, error) {
	if text, ok := f.texts[file]; ok {
		return text, nil
	}
	content, err := f.tree.read(file)
	if err != nil {
		return "", err
	}
	text, err := decode(content)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	f.texts[file] = text
	return text, nil
}

// readFolder finds the migrations in fsys and reads them, in order.
func readFolder(fsys fs.FS) (s step, err error) {
	if fsys == nil {
		return step{}, errors.New("the file system is nil")
	}
	f := &folder{tree: &tree{fsys: fsys}, known: map[string]bool{}, texts: map[string]string{}}
	if f.paths, err = f.tree.list(nil, "."); err != nil {
		return step{}, err
	}
	for _, p := range f.paths {
		f.known[p] = true
	}
	names, t, err := f.choose()
	if err != nil {
		return step{}, err
	}
	s = step{isFolder: true, tool: t}
	if s.table, err = f.readTableName(t, names[0].folder); err != nil {
		return step{}, err
	}
	d := newDigester()
	d.add(strconv.Itoa(int(t)), s.table.schema, s.table.table)
	for _, n := range names {
		m := file{name: n.path, tool: n.tool}
		// These tools' files need no marker, and their names do not show the tool.
		if t == ternTool || t == atlasTool || t == drizzleTool {
			m.tool = t
		}
		if m.text, err = f.text(n.path); err != nil {
			return step{}, err
		}
		if m.noTransaction, err = f.readSettings(n); err != nil {
			return step{}, err
		}
		s.files = append(s.files, m)
		d.add(m.name, m.text, strconv.FormatBool(m.noTransaction))
		s.key = digest("files", d.sum())
		s.fileKeys = append(s.fileKeys, s.key)
	}
	return s, nil
}

// choose returns the files to apply, in order, and the tool that would apply
// them. There is at least one.
func (f *folder) choose() ([]fileName, tool, error) {
	if dir, err := f.findJournal(); err != nil {
		return nil, unknownTool, err
	} else if dir != "" {
		names, err := f.readJournal(dir)
		return names, drizzleTool, err
	}
	var names []fileName
	for _, p := range f.paths {
		if isCodeMigration(p) {
			return nil, unknownTool, refusal("%s is a migration that is not a .sql file", p)
		}
		if isSQL(p) {
			if n := parseName(p); n.role != undo {
				names = append(names, n)
			}
		}
	}
	if len(names) == 0 {
		return nil, unknownTool, refusal("there is no .sql file to apply in the folder%s", f.tree.root())
	}
	top := slices.MinFunc(names, func(a, b fileName) int { return cmp.Compare(depth(a.folder), depth(b.folder)) }).folder
	inTop := slices.DeleteFunc(slices.Clone(names), func(n fileName) bool { return n.folder != top })
	t, err := f.identify(inTop)
	if err != nil {
		return nil, unknownTool, err
	}
	if t.ignoresSubfolders() && slices.ContainsFunc(inTop, func(n fileName) bool { return n.role == versioned }) {
		names = slices.DeleteFunc(names, func(n fileName) bool { return n.folder != top && within(n.folder, top) })
	}
	names, err = order(names, t)
	return names, t, err
}

// order sorts the files as t would, and refuses those whose order is in doubt.
func order(names []fileName, t tool) ([]fileName, error) {
	slices.SortStableFunc(names, t.compare)
	for i := 1; i < len(names); i++ {
		switch a, b := names[i-1], names[i]; {
		// Only Flyway looks in more than one folder.
		case a.folder != b.folder && (a.tool != flywayTool || b.tool != flywayTool):
			return nil, differentFolders(a.path, b.path)
		case t.needsVersions() && (a.role == unordered || b.role == unordered):
			if b.role != unordered {
				a, b = b, a
			}
			return nil, refusal("%s has no version in its name, so its place beside %s is unknown: number it, as in 1_name.sql, or order the files with schema.Steps", b.path, a.path)
		case t.compare(a, b) == 0:
			return nil, refusal("%s and %s have the same version", a.path, b.path)
		}
	}
	return fromLastBaseline(names), nil
}

func differentFolders(a, b string) error {
	return refusal("%s and %s are in different folders: give Files one folder's files alone, "+
		"with fs.Sub or a pattern such as //go:embed *.sql, and order several with schema.Steps", a, b)
}

// within reports whether the path p is somewhere below dir.
func within(p, dir string) bool { return dir == "." || strings.HasPrefix(p, dir+"/") }

func depth(dir string) int {
	if dir == "." {
		return 0
	}
	return strings.Count(dir, "/") + 1
}

// fromLastBaseline drops the migrations that Flyway's newest baseline replaces.
func fromLastBaseline(sorted []fileName) []fileName {
	var last fileName
	for _, n := range sorted {
		if n.role == baseline {
			last = n
		}
	}
	if last.path == "" {
		return sorted
	}
	return slices.DeleteFunc(sorted, func(n fileName) bool {
		return n.role <= versioned && n.path != last.path && n.version.compare(last.version) <= 0
	})
}
