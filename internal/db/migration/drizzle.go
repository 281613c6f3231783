package migration

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

const drizzleJournal = "meta/_journal.json"

// findJournal returns the Drizzle folder that the file system holds, or "".
func (f *folder) findJournal() (dir string, err error) {
	for _, p := range f.paths {
		if path.Base(path.Dir(p)) != "meta" {
			continue
		}
		switch parent := path.Dir(path.Dir(p)); {
		case p == path.Join(parent, drizzleJournal):
			if dir != "" {
				return "", differentFolders(path.Join(dir, drizzleJournal), p)
			}
			dir = parent
		case strings.HasSuffix(p, "_snapshot.json") && !f.has(parent, drizzleJournal):
			return "", refusal("%s is Drizzle's, but %s, which says what to apply, is missing: "+
				"//go:embed leaves it out unless the pattern starts with all:", p, path.Join(parent, drizzleJournal))
		}
	}
	return dir, nil
}

// readJournal returns the files that the journal in dir lists, in its order.
func (f *folder) readJournal(dir string) ([]fileName, error) {
	journalPath := path.Join(dir, drizzleJournal)
	if i := slices.IndexFunc(f.paths, func(p string) bool { return isSQL(p) && !within(p, dir) }); i >= 0 {
		return nil, differentFolders(journalPath, f.paths[i])
	}
	text, err := f.text(journalPath)
	if err != nil {
		return nil, err
	}
	var journal struct{ Entries []struct{ Tag string } }
	if err := json.Unmarshal([]byte(text), &journal); err != nil {
		return nil, fmt.Errorf("%s is not a journal of Drizzle's: %w", journalPath, err)
	}
	if len(journal.Entries) == 0 {
		return nil, refusal("%s lists no migration", journalPath)
	}
	names := make([]fileName, len(journal.Entries))
	for i, entry := range journal.Entries {
		file := entry.Tag + ".sql"
		if !f.has(dir, file) {
			return nil, fmt.Errorf("%s lists %q, but there is no %s", journalPath, entry.Tag, path.Join(dir, file))
		}
		names[i] = fileName{path: path.Join(dir, file), folder: dir, tool: drizzleTool}
	}
	return names, nil
}
