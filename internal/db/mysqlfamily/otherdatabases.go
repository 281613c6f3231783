package mysqlfamily

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// A schema or an image may create databases beside the test's, such as one that a
// trigger writes an audit log to. They exist once on a server, so their tables are
// part of its state: a test that changes one retires the server.

var systemDatabases = []string{"information_schema", "mysql", "performance_schema", "sys"}

// isOtherDatabase reports whether a database that is not one of ours is such a database.
// The initial one is not, since tests get a copy of it.
func (a *admin) isOtherDatabase(name string) bool {
	return name != a.server.Login.Name && !slices.Contains(systemDatabases, name)
}

// tablesState lists the tables of the databases, with their counters and checksums.
func tablesState(ctx context.Context, s session, databases []string) (state []string, err error) {
	for _, database := range databases {
		tables, err := s.query(ctx, "SELECT table_name, table_type, auto_increment FROM information_schema.tables WHERE table_schema = "+literal(database))
		if err != nil {
			return nil, err
		}
		var stored []string
		for _, table := range tables {
			state = append(state, fmt.Sprintf("table %s.%s\t%q", database, table[0], table[1:]))
			if table[1] != "VIEW" {
				stored = append(stored, ident(database, table[0]))
			}
		}
		if stored == nil {
			continue
		}
		err = s.scan(ctx, []string{"CHECKSUM TABLE " + strings.Join(stored, ", ")}, func(_ int, row []sql.RawBytes) {
			state = append(state, fmt.Sprintf("table %s\t%s", row[0], row[1]))
		})
		if isServerError(err, errLockWaitTimeout) { // a running test is changing it
			state = append(state, "a locked table in "+database)
		} else if err != nil {
			return nil, err
		}
	}
	return state, nil
}
