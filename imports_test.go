package zukhruf_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/zukhruf-testing/zukhruf"

// heavy names the libraries that a package must not link unless it needs them.
var heavy = map[string]string{
	"docker":    "github.com/moby/moby/client",
	"wire":      "github.com/moby/moby/api",
	"pgx":       "github.com/jackc/pgx/v5",
	"mysql":     "github.com/go-sql-driver/mysql",
	"sqlserver": "github.com/microsoft/go-mssqldb",
	"sqlite":    "modernc.org/sqlite",
}

// layers lists the public packages from the top. None imports one that is
// listed before it.
var layers = []struct{ pkg, links string }{
	{"supervisor", "docker wire"},
	{"postgres", "docker pgx wire"},
	{"mysql", "docker mysql wire"},
	{"mariadb", "docker mysql wire"},
	{"sqlserver", "docker sqlserver wire"},
	{"sqlite", "sqlite"},
	{"docker", "docker wire"},
	{"schema", ""},
	{"database", ""},
	{".", ""},
	{"httpserver", ""},
	{"streams", ""},
	{"proxy", ""},
	{"async", ""},
	{"emulator", "wire"},
	{"emulator/fly", ""},
	{"emulator/service", ""},
}

// peerModules is how many modules testcontainers-go's Postgres module links.
const peerModules = 43

func TestAPackageLinksOnlyWhatItNeeds(t *testing.T) {
	t.Parallel()
	for i, layer := range layers {
		output, err := exec.Command("go", "list", "-deps", "-f", "{{if .Module}}{{.ImportPath}} {{.Module.Path}}{{end}}", "./"+layer.pkg).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", layer.pkg, err)
		}
		packages, modules := map[string]bool{}, map[string]bool{}
		for line := range strings.Lines(string(output)) {
			pkg, mod, _ := strings.Cut(strings.TrimSpace(line), " ")
			packages[pkg], modules[mod] = true, true
		}
		var links []string
		for name, path := range heavy {
			if modules[path] {
				links = append(links, name)
			}
		}
		if slices.Sort(links); strings.Join(links, " ") != layer.links {
			t.Errorf("%s links %q, want %q", layer.pkg, links, layer.links)
		}
		for _, above := range layers[:i] {
			if packages[strings.TrimSuffix(module+"/"+above.pkg, "/.")] {
				t.Errorf("%s imports %s, which is above it", layer.pkg, above.pkg)
			}
		}
		if t.Logf("%s links %d modules", layer.pkg, len(modules)); len(modules) >= peerModules {
			t.Errorf("%s links %d modules", layer.pkg, len(modules))
		}
	}
}
