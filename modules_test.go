package zukhruf_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// goAlone runs the go command in one of our modules as its users see it, with no
// workspace, and returns the lines of its output.
func goAlone(t *testing.T, dir string, env []string, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(append(os.Environ(), "GOWORK=off"), env...)
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s in %s: %v\n%s", strings.Join(args, " "), dir, err, &stderr)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

// A user's go mod tidy follows the imports of our tests too, and fetches the
// newest release of what our go.mod lacks. The workspace would hide such an import.
func TestAPublishedModuleImportsOnlyWhatItRequires(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{".", "postgres", "mysql", "mariadb", "internal/db/mysqlfamily", "sqlite", "sqlserver", "mongodb"} {
		goAlone(t, dir, nil, "list", "-deps", "-test", "-tags=engine,testbed,soak,sqlserver", "./...")
	}
}

// Each requirement of our modules can raise a user's version, whether or not the
// user's program links that module.
func TestADialectRaisesNoModuleThatItDoesNotLink(t *testing.T) {
	t.Parallel()
	// Nobody has an older release than the first, so requiring it moves nothing.
	const firstBTree, firstShell = "github.com/google/btree@v1.0.0", "mvdan.cc/sh/v3@v3.0.0"
	for _, dialect := range []string{"postgres", "mysql", "mariadb", "sqlserver"} {
		linked := map[string]bool{"go": true, "toolchain": true}
		for _, goos := range []string{"linux", "windows"} {
			for _, path := range goAlone(t, dialect, []string{"GOOS=" + goos}, "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}") {
				linked[path] = true
			}
		}
		ours, harmless := map[string]string{}, map[string]bool{firstBTree: true, firstShell: true}
		for _, edge := range goAlone(t, dialect, nil, "mod", "graph") {
			from, requirement, _ := strings.Cut(edge, " ")
			if from, _, _ = strings.Cut(from, "@"); strings.HasPrefix(from, module) {
				ours[requirement] = from
			} else if linked[from] {
				harmless[requirement] = true // users get it from that module anyway
			}
		}
		for requirement, from := range ours {
			if path, _, _ := strings.Cut(requirement, "@"); !linked[path] && !harmless[requirement] {
				t.Errorf("%s requires %s, which %s does not link. See Modules in docs/architecture.md", from, requirement, dialect)
			}
		}
	}
}
