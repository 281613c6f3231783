package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// SeedRows returns a script that creates a table on line 1, and then has one INSERT a
// line. The row on line oddLine has the given values.
func SeedRows(rows, oddLine int, values string) string {
	var script strings.Builder
	script.WriteString("CREATE TABLE seed (id INT PRIMARY KEY, name VARCHAR(20));\n")
	for line := 2; line < rows+2; line++ {
		row := fmt.Sprintf("%d, 'éé'", line)
		if line == oddLine {
			row = values
		}
		fmt.Fprintf(&script, "INSERT INTO seed VALUES (%s);\n", row)
	}
	return script.String()
}

// BenchmarkApply measures making a large template.
func BenchmarkApply(b *testing.B, newDatabase func(testing.TB, schema.Schema) *database.Handle, d migration.Dialect) {
	for name, s := range map[string]schema.Schema{
		"1000 migrations": schema.Files(Workload{Syntax: d.Syntax, Tables: 1000}.Files()),
		"100000 inserts":  schema.SQL(SeedRows(100_000, 0, "")),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				h := newDatabase(b, schema.Schema{})
				b.StartTimer()
				plan, err := migration.Of(s).Plan()
				if err != nil {
					b.Fatal(err)
				}
				if err := plan.Apply(b.Context(), h, d); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
