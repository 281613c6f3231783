package migration

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// unwrittenTable matches the names of the version tables that Files does not
// write.
var unwrittenTable = regexp.MustCompile(`\b(?:flyway_schema_history|_prisma_migrations|__drizzle_migrations|atlas_schema_revisions)\b`)

// withHint adds a hint to the error of the last of files, if the cause may be
// something that the folder's own tool does and Files does not.
func withHint(err error, files []file) error {
	if table := unwrittenTable.FindString(err.Error()); table != "" {
		return fmt.Errorf("%w\nschema.Files does not make %s: create it in an earlier step, or run the tool with schema.Migrator", err, table)
	}
	if missing := skippedFlywayVersion(files); missing > 0 {
		return fmt.Errorf("%w\nthe folder has no V%d: if that is one of Flyway's Java migrations, schema.Files has not run it", err, missing)
	}
	return err
}

// invisibleHint returns a hint if a failed statement has, outside its quotes, a
// character that looks like a space or is invisible. Text that was pasted from
// a web page often has them.
func invisibleHint(syntax sqlscript.Syntax, sql string) string {
	for word := range sqlscript.Words(syntax, sql) {
		for _, r := range word {
			if strings.ContainsRune("\u00a0\u200b\u202f\u3000\ufeff", r) {
				return fmt.Sprintf("\nthe statement has the invisible character %U, which the server reads as part of a name", r)
			}
		}
	}
	return ""
}

// maxSkipped is the longest gap between versions that suggests missing files. A
// longer gap is taken for a numbering scheme, such as by tens or by date.
const maxSkipped = 3

// skippedFlywayVersion returns the last number that Flyway's files leave out, or 0.
func skippedFlywayVersion(files []file) (missing int) {
	previous := 0
	for _, f := range files {
		if n := parseName(f.name); n.tool == flywayTool && n.role == versioned {
			number, _ := strconv.Atoi(n.version[0]) // parseVersion turns 0 into "", for which Atoi returns 0
			if gap := number - previous - 1; gap > 0 && gap <= maxSkipped {
				missing = number - 1
			}
			previous = number
		}
	}
	return missing
}
