// Package manual checks the README and the pages under docs.
package manual

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const root = "../.."

var (
	goBlock       = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	packageClause = regexp.MustCompile(`(?m)^package `)
	link          = regexp.MustCompile(`\]\(([^):\s]*?)(?:#([^)]*))?\)`)
	heading       = regexp.MustCompile(`(?m)^#+ (.*)`)
	fenced        = regexp.MustCompile("(?ms)^```.*?^```")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pages() []string {
	return append(must(filepath.Glob(root+"/docs/*.md")), must(filepath.Glob(root+"/*.md"))...)
}

// shop is the project whose tests the recipes are. The manual calls it example.com/shop.
const shop = "github.com/zukhruf-testing/zukhruf/compat/manual/testdata/shop"

// goFiles returns a page's Go blocks as source files, whose errors name the page's lines.
// Blocks with no package clause are added to the last block that has one.
func goFiles(page string) (files []string) {
	text, fragments := string(must(os.ReadFile(page))), ""
	for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
		code := strings.ReplaceAll(text[at[2]:at[3]], "example.com/shop", shop)
		code = fmt.Sprintf("//line %s:%d\n%s", must(filepath.Abs(page)), strings.Count(text[:at[2]], "\n")+1, code)
		if packageClause.MatchString(code) {
			files = append(files, code)
		} else {
			fragments += code
		}
	}
	if len(files) > 0 {
		files[len(files)-1] += fragments
	} else if fragments != "" {
		files = []string{fragments} // which the compiler reports
	}
	return files
}

// goWithFiles runs a go command as if the given files, by path, were beside this one.
// They can therefore import any module of all.work.
func goWithFiles(t *testing.T, files map[string]string, verb string, args ...string) string {
	t.Helper()
	dir, overlay := t.TempDir(), map[string]string{}
	for path, content := range files {
		stored := filepath.Join(dir, strconv.Itoa(len(overlay)))
		expect.NoError(t, os.WriteFile(stored, []byte(content), 0o600))
		overlay[must(filepath.Abs(path))] = stored
	}
	expect.NoError(t, os.WriteFile(dir+"/overlay.json", must(json.Marshal(map[string]any{"Replace": overlay})), 0o600))
	cmd := exec.CommandContext(t.Context(), "go", append([]string{verb, "-overlay", dir + "/overlay.json"}, args...)...)
	cmd.Env = append(os.Environ(), "GOWORK="+cmp.Or(os.Getenv("GOWORK"), must(filepath.Abs(root+"/all.work"))))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestEveryGoBlockCompiles(t *testing.T) {
	t.Parallel()
	files, packages := map[string]string{}, []string{}
	for _, page := range pages() {
		for i, source := range goFiles(page) {
			dir := fmt.Sprintf("./%s%d", strings.TrimSuffix(filepath.Base(page), ".md"), i)
			files[dir+"/block.go"], packages = source, append(packages, dir)
			if strings.Contains(source, "//go:embed") {
				files[dir+"/migrations/1.sql"] = ""
			}
		}
	}
	if len(packages) < 10 {
		t.Fatalf("only %d blocks were found", len(packages))
	}
	goWithFiles(t, files, "build", packages...)
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsListed(t *testing.T) {
	t.Parallel()
	readme := string(must(os.ReadFile(root + "/README.md")))
	for _, page := range pages() {
		if name := "docs/" + filepath.Base(page); strings.HasSuffix(page, name) && !strings.Contains(readme, name) {
			t.Errorf("the README does not list %s", name)
		}
		for _, found := range link.FindAllStringSubmatch(fenced.ReplaceAllString(string(must(os.ReadFile(page))), ""), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil || found[2] != "" && !hasAnchor(target, found[2]) {
				t.Errorf("%s: %s leads nowhere", page, found[0])
			}
		}
	}
}

func hasAnchor(page, anchor string) bool {
	for _, found := range heading.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(found[1]), "")
		if strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}
