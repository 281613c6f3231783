//go:build engine

package schema_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// A mark is what a package in testdata/packages finds in a schema's database.
type mark struct{ who, value, server string }

// goTest runs those packages with more variables, and returns their marks by schema and
// package. Each package is a run of its own, unless the variables name one.
func goTest(t *testing.T, labels map[string]string, env ...string) map[string]mark {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-v", "-vet=off", "./testdata/packages/...")
	cmd.Env = slices.Concat(os.Environ(), []string{run.IDVariable + "=", run.DirVariable + "="}, env)
	for label, server := range labels {
		cmd.Env = append(cmd.Env, "LABEL="+label, "SERVER="+server)
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	marks := map[string]mark{}
	for line := range strings.Lines(string(output)) {
		if f := strings.Fields(line); len(f) == 6 && f[0] == "mark" {
			marks[f[1]+" "+f[2]] = mark{f[3], f[4], f[5]}
		}
	}
	if len(marks) != 21 {
		t.Fatalf("got %d marks:\n%s", len(marks), output)
	}
	return marks
}

func TestAMigratorLastsForAGoTestCommandAndACachedOneUntilItIsEdited(t *testing.T) {
	t.Parallel()
	labels := leasetest.Subject{}.Private(t).Options(schema.Schema{}).Labels
	before, after := goTest(t, labels, "EDIT=before"), goTest(t, labels, "EDIT=after")
	for what, outlivesCommand := range map[string]bool{"function": false, "variable": false, "role": false, "timed": false, "edited": false, "cached": true} {
		first, second := what+" first", what+" second"
		if before[first] != before[second] || after[first] != after[second] {
			t.Errorf("%s: each package applied the schema: %v, %v", what, before, after)
		}
		if got := before[first] == after[first]; got != outlivesCommand {
			t.Errorf("%s: the next command used the same template: %t", what, got)
		}
	}
	wantOwnDatabases(t, before)
	// Those that the packages' reapers leave: the four that the last command could share, the
	// cached one, and both forms of the edited one.
	_, databases := leasetest.Inventory(t, &database.Handle{ContainerID: after["cached first"].server})
	templates := 0
	for _, d := range databases {
		if d.State == inventory.Template && d.Run == "" {
			templates++
		}
	}
	if templates != 7 {
		t.Errorf("the server has %d templates, want 7: %+v", templates, databases)
	}

	// Under a supervisor, all the packages are in one run.
	r := expect.Value(run.Current())(t)
	supervised := goTest(t, labels, "EDIT=after", run.IDVariable+"="+r.ID, run.DirVariable+"="+r.Dir)
	wantOwnDatabases(t, supervised)
	for _, what := range []string{"function", "variable", "role", "timed"} {
		expect.Equal(t, "the second package's "+what+" in one run", supervised[what+" second"], supervised[what+" first"])
	}
}

// wantOwnDatabases checks the Migrators that have one key but give each package another database.
func wantOwnDatabases(t *testing.T, marks map[string]mark) {
	t.Helper()
	for _, name := range []string{"first", "second"} {
		for _, what := range []string{"own", "relative", "subtest", "generic"} {
			if got := marks[what+" "+name].who; got != name {
				t.Errorf("%s: package %s got the database of %s, whose Migrator has the same key", what, name, got)
			}
		}
	}
	if got := marks["function third"].who + " " + marks["function first"].who; got != "third shared" {
		t.Errorf("only the third package registers a Go migration, but it and the first got the databases of %s", got)
	}
}
