//go:build engine

package schema_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/internal/workload"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// inServer runs one of the server's own programs in its container, and returns
// its output.
func inServer(t testing.TB, h *database.Handle, stdin string, command ...string) string {
	t.Helper()
	args := []string{"exec", "-i", "-e", "PGPASSWORD=" + h.Password, "-e", "MYSQL_PWD=" + h.Password, h.ContainerID}
	cmd := exec.CommandContext(t.Context(), "docker", append(args, command...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command[0], err, &stderr)
	}
	return string(out)
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// seedRows is a table on line 1, then one INSERT a line. The row on line odd
// has the given values.
func seedRows(rows, odd int, values string) string {
	var script strings.Builder
	script.WriteString("CREATE TABLE seed (id INT PRIMARY KEY, name VARCHAR(20));\n")
	for line := 2; line < rows+2; line++ {
		row := fmt.Sprintf("%d, 'éé'", line)
		if line == odd {
			row = values
		}
		fmt.Fprintf(&script, "INSERT INTO seed VALUES (%s);\n", row)
	}
	return script.String()
}

// benchmarkApply measures making a large template.
func benchmarkApply(b *testing.B, newDatabase func(testing.TB, schema.Schema) *database.Handle, d migration.Dialect) {
	for name, s := range map[string]schema.Schema{
		"1000 migrations": schema.Files(workload.Workload{Syntax: d.Syntax, Tables: 1000}.Files()),
		"100000 inserts":  schema.SQL(seedRows(100_000, 0, "")),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				h := newDatabase(b, schema.Schema{})
				b.StartTimer()
				if err := planOf(b, s).Apply(b.Context(), h, d); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
