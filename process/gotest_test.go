// These tests run the go command, which does the same whether or not they have the race detector.

//go:build !race

package process_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// project is a user's workspace. Its test imports none of the program's source, part of which is
// in another module.
var project = map[string]string{
	"lib/go.mod":                      "module example.com/lib\ngo 1.26.0\n",
	"lib/lib.go":                      "package lib\nconst Name = `lib`\n",
	"shop/go.mod":                     "module example.com/shop\ngo 1.26.0\n",
	"shop/cmd/api/static/pages/a.txt": "a",
	"shop/cmd/api/tagged.go":          "//go:build extra\npackage main\nfunc init() { println(`tagged`) }\n",
	"shop/cmd/api/main.go": `package main
import ("embed"; "example.com/lib")
//go:embed static
var static embed.FS
func main() { println("from", lib.Name) }
func unused() { println() }
`,
	"shop/e2e/config.txt":      "a",
	"shop/templates/page.html": "a",
	"shop/e2e/api_test.go": `package e2e
import ("testing"; "github.com/zukhruf-testing/zukhruf/process")
func TestAPI(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", "")
	p := process.Start(t, process.Options{Package: "../cmd/api", Command: []string{"config.txt"}})
	p.Wait(t.Context())
	t.Log(p.Logs(t.Context()))
}
`,
}

func writeFiles(t *testing.T, root string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(root, name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

// newProject returns the project's folder, and a function that runs the go command in its shop.
func newProject(t *testing.T) (root string, goCommand func(args ...string) string) {
	root = t.TempDir()
	repository, err := filepath.Abs("..")
	expect.NoError(t, err)
	writeFiles(t, root, project)
	writeFiles(t, root, map[string]string{"go.work": "go 1.26.0\nuse ./lib\nuse ./shop\nuse " + strconv.Quote(repository) + "\n"})
	return root, func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = filepath.Join(root, "shop")
		cmd.Env = append(cmd.Environ(), "GOWORK="+filepath.Join(root, "go.work"), "GOFLAGS=")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, output)
		}
		return string(output)
	}
}

func TestAnEditToTheProgramInvalidatesTheTestCache(t *testing.T) {
	t.Parallel()
	root, goCommand := newProject(t)
	test := func() string { return goCommand("test", "-vet=off", "-v", "./e2e") }
	test()
	writeFiles(t, root, map[string]string{"README": "not an input"})
	if output := test(); !strings.Contains(output, "(cached)") {
		t.Fatalf("an unchanged test ran again:\n%s", output)
	}
	for _, edit := range []struct{ file, text, want string }{
		{"shop/cmd/api/main.go", strings.Replace(project["shop/cmd/api/main.go"], "from", "edited", 1), "edited lib"},
		{"shop/cmd/api/new.go", "package main\nfunc init() { println(`added`) }\n", "added"},
		{"lib/lib.go", "package lib\nconst Name = `another module`\n", "another module"},
		{"shop/cmd/api/static/pages/b.txt", "b", "PASS"},
		{"shop/e2e/config.txt", "changed", "PASS"},
		{"shop/templates/page.html", "edited, though no argument names it", "PASS"},
	} {
		writeFiles(t, root, map[string]string{edit.file: edit.text})
		if output := test(); strings.Contains(output, "(cached)") || !strings.Contains(output, edit.want) {
			t.Errorf("after an edit to %s:\n%s", edit.file, output)
		}
	}
}

func TestTheProgramSharesTheTestsTagsAndCoverage(t *testing.T) {
	t.Parallel()
	_, goCommand := newProject(t)
	cover := t.TempDir()
	output := goCommand("test", "-vet=off", "-v", "-tags=extra", "-cover", "./e2e", "-args", "-test.gocoverdir="+cover)
	if !strings.Contains(output, "tagged") || strings.Contains(output, "warning") {
		t.Errorf("want a program that has the tag and gives no warning:\n%s", output)
	}
	if report := goCommand("tool", "covdata", "func", "-i", cover); !regexp.MustCompile(`(?s)main\s+100.0%.*unused\s+0.0%`).MatchString(report) {
		t.Errorf("the coverage is:\n%s", report)
	}
}
