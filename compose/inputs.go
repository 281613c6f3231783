package compose

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/sys/testcache"
)

var (
	variableUse    = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)
	reportedModule sync.Map // the root folders that reportModule has read
)

// reportInputs keeps go test from reporting a cached pass after a file or a variable that
// Compose reads has changed. go test knows only of what the test's own process reads.
func (p *project) reportInputs() {
	if root, err := nearestDirWith("go.mod"); err == nil {
		if _, done := reportedModule.LoadOrStore(root, true); !done {
			reportModule(root)
		}
	}
	_ = os.Getenv("COMPOSE_PROFILES")
	// These may take their values from variables of the same name.
	for _, service := range p.services() {
		for _, variables := range []object{service.child("environment"), service.child("build").child("args")} {
			for name := range variables {
				_ = os.Getenv(name)
			}
		}
	}
	for _, kind := range []string{"secrets", "configs"} {
		for _, o := range p.model.children(kind) {
			_ = os.Getenv(o.text("environment"))
		}
	}
}

// reportModule reports every file of the test's module, and each variable that its YAML and
// .env files mention. Compose does not say which files it has included, and go test ignores
// files outside the module.
func reportModule(root string) {
	for _, path := range testcache.DependOnTree(root) {
		if slices.Contains([]string{".yaml", ".yml", ".env"}, strings.ToLower(filepath.Ext(path))) {
			text, _ := os.ReadFile(path) // if this fails, Compose cannot read it either
			for _, use := range variableUse.FindAllSubmatch(text, -1) {
				_ = os.Getenv(string(use[1]))
			}
		}
	}
}
