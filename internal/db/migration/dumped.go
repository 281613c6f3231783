package migration

import (
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A dumpedDatabase is the one database that a schema's files create and then
// switch to, as the output of mysqldump --databases and pg_dump --create does.
// The test's database takes its place.
type dumpedDatabase struct {
	name   string // its name in the files; empty if they switch to no database
	target string // the test's database

	created map[string]bool // the lower-case names of the databases that the files have created so far
}

// observe must be called with each statement of the schema, in order. It
// returns the reason to refuse the statement, or "".
func (d *dumpedDatabase) observe(syntax sqlscript.Syntax, st statement) (cause string) {
	if st.SwitchesTo != "" {
		if d.name == "" && d.created[strings.ToLower(st.SwitchesTo)] {
			d.name = st.SwitchesTo
		}
		if !strings.EqualFold(st.SwitchesTo, d.name) {
			return strings.Fields(st.SQL)[0] + " switches database, so what follows would escape the test's database: " +
				"remove it. Files may switch only to one database, which they have created"
		}
		return ""
	}
	switch about, _ := sqlscript.ParseDatabaseStatement(syntax, st.SQL); {
	case about.Verb == "CREATE" && !st.block:
		d.created[strings.ToLower(about.Name)] = true
	case about.Verb == "DROP" && strings.EqualFold(about.Name, d.name):
		return "this drops the database that earlier statements have filled, and the test's database stands for that one"
	}
	return ""
}

// retarget returns the SQL that does to the test's database what st does to the
// dumped one. It is empty if there is nothing to do.
func (d *dumpedDatabase) retarget(syntax sqlscript.Syntax, st statement) string {
	if d.name == "" {
		return st.SQL
	}
	about, _ := sqlscript.ParseDatabaseStatement(syntax, st.SQL)
	switch {
	case st.block, !strings.EqualFold(about.Name, d.name), about.Verb == "ALTER" && syntax == sqlscript.Postgres:
		return sqlscript.Retarget(syntax, st.SQL, d.name, d.target)
	case syntax == sqlscript.MySQL && about.Verb != "DROP" && about.Options != "":
		// Keep the options, because tables inherit the database's character set and
		// collation.
		return "ALTER DATABASE " + about.Options
	default:
		return ""
	}
}
