package migration

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A role is the kind of migration that a file's name shows. The roles are
// declared in the order in which their files are applied.
type role int

const (
	baseline   role = iota // Flyway's B: it replaces all versions up to its own
	versioned              // applied in the order of its version
	repeatable             // Flyway's R
	unordered              // nothing says when to apply it
	undo                   // never applied
)

// A fileName is the parsed path of a .sql file.
type fileName struct {
	path    string
	folder  string // the migrations folder that it belongs to
	label   string // the file's name without extensions, or its folder's name if each migration has a folder
	role    role
	tool    tool // the tool that uses this form of name, if only one does
	version version
}

// A version is a list of numbers. They have no leading zeros, and trailing zero
// parts are dropped.
type version []string

func parseVersion(s string) version {
	parts := strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
	for i, part := range parts {
		parts[i] = strings.TrimLeft(part, "0")
	}
	for len(parts) > 1 && parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	return parts
}

func (v version) compare(w version) int {
	return slices.CompareFunc(v, w, func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}

var (
	flywayName = regexp.MustCompile(`^([VUB])(\d+(?:[._]\d+)*)(?:__|$)`)
	// The second branch is for 1-2fa, whose version is 1.
	numbered = regexp.MustCompile(`^(?:(\d+(?:[.-]\d+)+)(?:[^0-9A-Za-z]|$)|(\d+))`)
)

func isSQL(file string) bool { return strings.EqualFold(path.Ext(file), ".sql") }

func parseName(file string) fileName {
	n := fileName{path: file, folder: path.Dir(file), label: strings.TrimSuffix(path.Base(file), path.Ext(file)), role: unordered}
	direction := strings.ToLower(n.label)
	if direction == "up" || direction == "down" || direction == "migration" {
		n.tool, n.label, n.folder = dieselTool, path.Base(n.folder), path.Dir(n.folder)
		if direction == "migration" {
			n.tool = prismaTool
		}
	} else if direction = strings.TrimPrefix(path.Ext(direction), "."); direction == "up" || direction == "down" {
		n.tool, n.label = golangMigrateTool, strings.TrimSuffix(n.label, path.Ext(n.label))
	}
	label := n.label
	if direction == "down" {
		n.role = undo
	} else if m := numbered.FindStringSubmatch(label); m != nil {
		n.role, n.version = versioned, parseVersion(m[1]+m[2])
	} else if m := flywayName.FindStringSubmatch(label); m != nil {
		n.tool, n.version = flywayTool, parseVersion(m[2])
		n.role = map[string]role{"V": versioned, "U": undo, "B": baseline}[m[1]]
	} else if strings.HasPrefix(label, "R__") {
		n.tool, n.role = flywayTool, repeatable
	}
	return n
}

// compare orders files by role and version. It returns 0 if their order is
// unknown.
func (n fileName) compare(m fileName) int {
	if n.role == repeatable && m.role == repeatable {
		// Flyway orders them by description, in which an underscore is a space.
		return cmp.Compare(strings.ReplaceAll(n.label, "_", " "), strings.ReplaceAll(m.label, "_", " "))
	}
	return cmp.Or(cmp.Compare(n.role, m.role), n.version.compare(m.version))
}

// codeExtensions are the extensions of migrations that only their own tool can
// run.
var codeExtensions = []string{
	".go", ".java", ".kt", ".scala", ".groovy", ".class", ".py", ".rb", ".js", ".ts", ".rs", ".php", ".cs", ".sh", ".ps1",
	".fizz", ".tmpl", ".tpl", ".psql", ".pgsql", ".gz", ".xz", ".zst",
}

// isCodeMigration reports whether a file is a migration that is not SQL:
// 2_backfill.go is one, and embed.go is not.
func isCodeMigration(file string) bool {
	if !slices.Contains(codeExtensions, strings.ToLower(path.Ext(file))) || strings.HasSuffix(file, "_test.go") {
		return false
	}
	return parseName(file).role < unordered
}
