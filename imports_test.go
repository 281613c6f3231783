package zukhruf_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/zukhruf-testing/zukhruf"

// layers is the architecture, from the top. A package belongs to the longest entry
// that is its path or a folder above it. It may import its own entry's packages,
// and those of the layers below.
var layers = [][]string{
	{"compat", "examples", "integration"},
	{"internal/testing"},
	{"cmd"},
	{"supervisor", "internal/cli", "tcbridge"},
	{"postgres", "mysql", "mariadb", "sqlserver", "clickhouse", "sqlite", "duckdb", "bigquery"},
	{"redis", "nats", "mongodb", "rabbitmq", "s3"},
	{"service", "compose"},
	{"docker", "process", "schema", "."},
	{"internal/db"},
	{"internal/container", "database"},
	{"internal/run"},
	{"internal/engine"},
	{"httpserver", "streams", "proxy", "emulator"},
	{"internal/fixture"},
	{"internal/sys"},
	{"async"},
}

// layerOf returns the entry of layers that pkg belongs to, and its depth.
func layerOf(pkg string) (entry string, depth int) {
	for i, layer := range layers {
		for _, candidate := range layer {
			if (pkg == candidate || strings.HasPrefix(pkg, candidate+"/")) && len(candidate) > len(entry) {
				entry, depth = candidate, i
			}
		}
	}
	return entry, depth
}

// sourceImports returns what each package's files import, less its tests, in all
// modules and under all build tags. Our own packages are given by their folders.
func sourceImports(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "testdata" || entry.Name() == ".git") && entry.IsDir() {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		pkg := filepath.ToSlash(filepath.Dir(path))
		imports[pkg] = append(imports[pkg], "./"+pkg) // so that one with no imports is checked too
		for _, spec := range file.Imports {
			imports[pkg] = append(imports[pkg], strings.Replace(strings.Trim(spec.Path.Value, `"`), module, ".", 1))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestImportsPointDownTheLayers(t *testing.T) {
	t.Parallel()
	for pkg, imports := range sourceImports(t) {
		own, depth := layerOf(pkg)
		if own == "" {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range imports {
			if !strings.HasPrefix(imported, ".") {
				continue
			}
			if other, otherDepth := layerOf(strings.TrimPrefix(imported, "./")); other != own && otherDepth <= depth {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
		}
	}
}

func TestOnlyFixtureRulesAndTestSupportImportTestingUnderInternal(t *testing.T) {
	t.Parallel()
	for pkg, imports := range sourceImports(t) {
		layer, _ := layerOf(pkg)
		if strings.HasPrefix(pkg, "internal/") && layer != "internal/fixture" && layer != "internal/testing" && slices.Contains(imports, "testing") {
			t.Errorf("%s imports testing; it should take a fixture.Owner and return errors", pkg)
		}
	}
}

// heavy names the libraries that a package must not link unless it needs them.
var heavy = map[string]string{
	"docker":    "github.com/moby/moby/client",
	"wire":      "github.com/moby/moby/api",
	"pgx":       "github.com/jackc/pgx/v5",
	"mysql":     "github.com/go-sql-driver/mysql",
	"sqlserver": "github.com/microsoft/go-mssqldb",
	"sqlite":    "modernc.org/sqlite",
	"shell":     "mvdan.cc/sh/v3",
}

// links says which of them each package may link.
var links = map[string]string{
	"supervisor": "docker shell wire",
	"postgres":   "docker pgx wire",
	"mysql":      "docker mysql wire",
	"mariadb":    "docker mysql wire",
	"sqlserver":  "docker sqlserver wire",
	"sqlite":     "sqlite",
	"docker":     "docker wire",
	"service":    "docker wire",
	"redis":      "docker wire",
	"nats":       "docker wire",
	"rabbitmq":   "docker wire",
	"s3":         "docker wire",
	"emulator":   "shell wire",

	".": "", "schema": "", "database": "", "httpserver": "", "streams": "", "proxy": "", "async": "",
	"process": "", "emulator/fly": "", "emulator/service": "", "internal/db/lease": "",
}

// peerModules is how many modules testcontainers-go's Postgres module links.
const peerModules = 43

func TestAPackageLinksOnlyWhatItNeeds(t *testing.T) {
	t.Parallel()
	for pkg, want := range links {
		output, err := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}", "./"+pkg).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", pkg, err)
		}
		packages, modules := map[string]bool{}, map[string]bool{}
		for line := range strings.Lines(string(output)) {
			imported, mod, _ := strings.Cut(strings.TrimSpace(line), " ")
			if packages[imported] = true; mod != "" {
				modules[mod] = true
			}
		}
		var got []string
		for name, path := range heavy {
			if modules[path] {
				got = append(got, name)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s links %q, want %q", pkg, got, want)
		}
		if pkg == "internal/db/lease" && (packages["testing"] || packages["database/sql"]) {
			t.Errorf("%s must know neither testing nor database/sql", pkg)
		}
		// MySQL's and MariaDB's templates are stored with gob.
		if packages["encoding/gob"] && pkg != "mysql" && pkg != "mariadb" {
			t.Errorf("%s links encoding/gob, which slows the link of every test binary", pkg)
		}
		if t.Logf("%s links %d modules", pkg, len(modules)); len(modules) >= peerModules {
			t.Errorf("%s links %d modules", pkg, len(modules))
		}
	}
}
