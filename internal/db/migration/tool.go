package migration

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A tool is the migration tool that a file or a folder was written for.
type tool int

const (
	unknownTool tool = iota
	golangMigrateTool
	gooseTool
	sqlMigrateTool
	dbmateTool
	ternTool
	flywayTool
	dieselTool
	prismaTool
	drizzleTool
	atlasTool
)

// ignoresSubfolders reports whether the tool applies only the top level of its folder.
func (t tool) ignoresSubfolders() bool {
	return slices.Contains([]tool{golangMigrateTool, gooseTool, sqlMigrateTool, dbmateTool, ternTool, atlasTool}, t)
}

// wrapsPragmas reports whether the tool runs a PRAGMA foreign_keys inside the
// file's transaction, where SQLite ignores it.
func (t tool) wrapsPragmas() bool {
	return t != unknownTool && t != flywayTool && t != prismaTool
}

// needsVersions reports whether the tool orders only names that start with a version.
func (t tool) needsVersions() bool {
	return t != sqlMigrateTool && t != dieselTool && t != prismaTool && t != drizzleTool
}

// compare orders the files of the tool's folder. It returns 0 if their order is
// unknown.
func (t tool) compare(a, b fileName) int {
	switch t {
	case dieselTool:
		return cmp.Compare(dieselVersion(a.label), dieselVersion(b.label))
	case prismaTool, drizzleTool:
		return cmp.Compare(a.label, b.label)
	case dbmateTool:
		if a.compare(b) == 0 {
			return 0
		}
		return cmp.Compare(a.path, b.path)
	case sqlMigrateTool:
		// Names that start with a number go first. Ties are broken by the whole name.
		first, second := parseVersion(leadingDigits(a.label)), parseVersion(leadingDigits(b.label))
		return cmp.Or(cmp.Compare(len(second), len(first)), first.compare(second), cmp.Compare(a.path, b.path))
	default:
		return a.compare(b)
	}
}

func leadingDigits(s string) string { return s[:len(s)-len(strings.TrimLeft(s, "0123456789"))] }

// dieselVersion returns the version of a migration's folder, which Diesel treats as text.
func dieselVersion(folder string) string {
	version, _, _ := strings.Cut(folder, "_")
	return strings.ReplaceAll(version, "-", "")
}

// identify returns the tool of one folder's files. That is unknownTool if
// nothing shows it, or if the markers are those of several tools.
func (f *folder) identify(names []fileName) (tool, error) {
	var marked []tool
	// To golang-migrate, markers are only comments. So its files may have another
	// tool's up markers, as long as no down section follows.
	upFiles := slices.ContainsFunc(names, func(n fileName) bool { return n.tool == golangMigrateTool })
	for _, n := range names {
		text, err := f.text(n.path)
		if err != nil {
			return unknownTool, err
		}
		for line := range strings.Lines(text) {
			if m := parseMarker(strings.TrimSpace(line)); m.meaning == up || m.meaning == down {
				marked = append(marked, m.tool)
				upFiles = upFiles && n.tool == golangMigrateTool && m.meaning == up
			}
		}
	}
	marked = slices.Compact(marked)
	first := names[0]
	alike := !slices.ContainsFunc(names, func(n fileName) bool { return n.tool != first.tool })
	switch {
	case upFiles:
		return golangMigrateTool, nil
	case len(marked) == 1:
		return marked[0], nil
	case len(marked) > 1:
		return unknownTool, nil
	case f.has(first.folder, ternSettings):
		return ternTool, nil
	case alike && (first.tool == flywayTool || first.tool == dieselTool):
		return first.tool, nil
	case alike && first.tool == prismaTool && f.has(first.folder, "migration_lock.toml"):
		return prismaTool, nil
	case alike && first.tool == prismaTool && f.has(path.Dir(first.path), "snapshot.json"):
		return drizzleTool, nil // since version 1, Drizzle has Prisma's layout and no journal
	case f.has(first.folder, "atlas.sum"):
		return atlasTool, nil
	default:
		return unknownTool, nil
	}
}
