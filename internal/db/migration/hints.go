package migration

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// unwrittenTable matches the version tables of the tools for which none is written.
var unwrittenTable = regexp.MustCompile(`\b(?:flyway_schema_history|_prisma_migrations|__drizzle_migrations|atlas_schema_revisions)\b`)

// withHint adds to the failure of the last of files what the folder's own tool
// may have done before it, and Files has not.
func withHint(err error, files []file) error {
	if table := unwrittenTable.FindString(err.Error()); table != "" {
		return fmt.Errorf("%w\nschema.Files does not make %s: create it in an earlier step, or run the tool with schema.Migrator", err, table)
	}
	if missing := skippedFlywayVersion(files); missing > 0 {
		return fmt.Errorf("%w\nthe folder has no V%d: if that is one of Flyway's Java migrations, schema.Files has not run it", err, missing)
	}
	return err
}

// invisibleHint names a character outside a failed statement's quotes that looks
// like a space or like nothing, as text that was pasted from a web page has them.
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

// maxSkipped is the longest gap that suggests missing files. A longer one is a
// way of numbering, such as by tens or by date.
const maxSkipped = 3

// skippedFlywayVersion returns the last number that Flyway's files leave out, or 0.
func skippedFlywayVersion(files []file) (missing int) {
	previous := 0
	for _, f := range files {
		if n := parseName(f.name); n.tool == flywayTool && n.role == versioned {
			number, _ := strconv.Atoi(n.version[0]) // 0 is the empty string
			if gap := number - previous - 1; gap > 0 && gap <= maxSkipped {
				missing = number - 1
			}
			previous = number
		}
	}
	return missing
}
