package migration

import (
	"regexp"
	"strings"
)

// A tableUse is what a file first does with its tool's version table.
type tableUse int

const (
	unmentioned  tableUse = iota
	usesTable             // it expects the table to be there
	definesTable          // it creates the table, or drops it in order to create it
)

// tableUseFinder returns a function that tells what a statement does with the table.
func tableUseFinder(table string) func(sql string) tableUse {
	if table == "" {
		return func(string) tableUse { return unmentioned }
	}
	mention := regexp.MustCompile(`\b` + table + `\b`)
	definition := regexp.MustCompile(`\b(?:create\s+(?:\w+\s+){0,2}table(?:\s+if\s+not\s+exists)?|drop\s+table\s+if\s+exists)\s+(?:\S+\.)?\W?` + table + `\b`)
	return func(sql string) tableUse {
		switch sql = strings.ToLower(sql); {
		case !strings.Contains(sql, table) || !mention.MatchString(sql): // Contains only saves time
			return unmentioned
		case definition.MatchString(sql):
			return definesTable
		default:
			return usesTable
		}
	}
}
