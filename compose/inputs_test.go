package compose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTheModulesFoldersAndVariablesAreInputsOfTheTestCache(t *testing.T) {
	module, log := t.TempDir(), filepath.Join(t.TempDir(), "log")
	// go test reads this log to decide whether a cached result still holds.
	child := childtest.Command(t, func(*testing.T) { new(project).reportInputs() }, "-test.testlogfile="+log)
	child.Dir = module
	for name, text := range map[string]string{
		"go.mod":                    "module example.com/app",
		"deploy/included.yaml":      "image: app:${IN_YAML:-1}",
		".env":                      "A=$IN_DOT_ENV",
		"README.md":                 "$IN_PROSE",
		"node_modules/a/config.yml": "$IN_A_DEPENDENCY",
	} {
		path := filepath.Join(module, name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		expect.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	childtest.Silent(t, child)

	logged := string(expect.Value(os.ReadFile(log))(t))
	for text, want := range map[string]bool{
		"deploy\n": true, "getenv IN_YAML\n": true, "getenv IN_DOT_ENV\n": true, "IN_PROSE": false, "IN_A_DEPENDENCY": false,
	} {
		if strings.Contains(logged, text) != want {
			t.Errorf("whether the log has %q: want %t in\n%s", text, want, logged)
		}
	}
}
