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
	"strings"
	"testing"
)

const root = "../.."

var (
	goBlock = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	link    = regexp.MustCompile(`\]\(([^):\s]*?)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
	fenced  = regexp.MustCompile("(?ms)^```.*?^```")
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

// Each block becomes a package beside this one, through an overlay, so that it
// sees every module of all.work.
func TestEveryGoBlockCompiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	overlay, args := map[string]string{}, []string{"build", "-overlay", dir + "/overlay.json"}
	for _, page := range pages() {
		text := string(must(os.ReadFile(page)))
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			line := strings.Count(text[:at[2]], "\n") + 1
			name := fmt.Sprintf("%s%d", strings.TrimSuffix(filepath.Base(page), ".md"), line)
			source := fmt.Sprintf("//line %s:%d\n%s", must(filepath.Abs(page)), line, text[at[2]:at[3]])
			if err := os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600); err != nil {
				t.Fatal(err)
			}
			overlay[must(filepath.Abs(name+"/block.go"))] = filepath.Join(dir, name)
			if strings.Contains(source, "//go:embed") {
				overlay[must(filepath.Abs(name+"/migrations/1.sql"))] = filepath.Join(dir, name)
			}
			args = append(args, "./"+name)
		}
	}
	if len(overlay) < 10 {
		t.Fatalf("only %d blocks were found", len(overlay))
	}
	if err := os.WriteFile(dir+"/overlay.json", must(json.Marshal(map[string]map[string]string{"Replace": overlay})), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", args...)
	build.Env = append(os.Environ(), "GOWORK="+cmp.Or(os.Getenv("GOWORK"), must(filepath.Abs(root+"/all.work"))))
	if output, err := build.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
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
