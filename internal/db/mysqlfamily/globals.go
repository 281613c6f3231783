package mysqlfamily

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// ourName matches the names of the databases and logins that we make.
var ourName = regexp.MustCompile(`^` + ledger.NamePrefix + `([0-9a-f]{16}|ledger_[0-9a-f]{8}.*|[0-9a-f]{14}[a-z2-7]{9})$`)

// A stateQuery selects things of one kind. The first column is a thing's name.
type stateQuery struct{ kind, sql string }

// stateQueries returns the queries that list the server's state. Every
// acquisition waits for them, so they are plain scans: the servers take longer
// to filter or join these tables than to send them. ServerState relies on the
// order. The first query fails until the session has called prepareVariables,
// the second lists the accounts, and the third the databases.
func (a *admin) stateQueries() []stateQuery {
	queries := []stateQuery{
		{"a global", "EXECUTE " + variablesStatement},
		{"account", "SELECT user, host, u.* FROM " + a.accounts + " u"},
		{"database", "SHOW DATABASES"},
		{"grants on", "SELECT REPLACE(db, '\\\\', ''), d.* FROM mysql.db d"},
		{"plugin, function or server", "SELECT name FROM mysql.plugin UNION ALL SELECT name FROM mysql.func UNION ALL SELECT server_name FROM mysql.servers"},
	}
	if a.flavor == &mariadbFlavor {
		return append(queries, stateQuery{"roles of", "SELECT user, r.* FROM mysql.roles_mapping r"})
	}
	return append(queries,
		stateQuery{"grants of", "SELECT user, g.* FROM mysql.global_grants g"},
		stateQuery{"roles of", "SELECT to_user, r.* FROM mysql.role_edges r"},
		stateQuery{"component", "SELECT component_urn FROM mysql.component"},
		// Listing these objects is slow, so count the statements that create them
		// instead.
		stateQuery{"counter", "SHOW GLOBAL STATUS WHERE variable_name IN " +
			"('Com_alter_tablespace', 'Com_create_resource_group', 'Com_create_spatial_reference_system')"})
}

// ServerState reads the state every time. Even with a random password a test may
// change it, through a routine that the administrator defined, or with the
// password that a schema's code was given.
func (a *admin) ServerState(ctx context.Context) (state []string, err error) {
	queries := a.stateQueries()
	var statements []string
	for _, query := range queries {
		statements = append(statements, query.sql)
	}
	things := map[string]*digest{}
	var others bool
	var databases []string
	read := func(s session) error {
		return s.scan(ctx, statements, func(result int, row []sql.RawBytes) {
			if ourName.Match(row[0]) {
				return
			}
			others = others || result == 1 && a.isOtherAccount(string(row[0]), string(row[1]))
			if result == 2 && a.isOtherDatabase(string(row[0])) {
				databases = append(databases, string(row[0]))
			}
			name := queries[result].kind + " " + string(row[0])
			if things[name] == nil {
				things[name] = new(digest)
			}
			things[name].add(result, row)
		})
	}
	err = withSession(ctx, a.pool, func(s session) error {
		// A variable becomes unknown when its plugin is uninstalled.
		if err := read(s); !isServerError(err, errNotPrepared, errUnknownVariable) {
			return err
		}
		if err := prepareVariables(ctx, s); err != nil {
			return err
		}
		return read(s)
	})
	if err == nil && databases != nil {
		err = withSession(ctx, a.pool, func(s session) (err error) {
			state, err = tablesState(ctx, s, databases)
			return err
		})
	}
	if others {
		a.otherAccounts.Store(true)
	}
	for name, rows := range things {
		state = append(state, fmt.Sprintf("%s\t%.8x", name, rows.sum()))
	}
	return state, err
}

// variablesStatement names a prepared statement that digests the global variables,
// which is quicker than listing them.
const variablesStatement = "zukhruf_variables"

func prepareVariables(ctx context.Context, s session) error {
	rows, err := s.query(ctx, "SHOW GLOBAL VARIABLES")
	if err != nil {
		return err
	}
	var variables []string
	for _, row := range rows {
		// The GTID variables change by themselves, and we set auxTable to read a
		// FULLTEXT index.
		if !strings.Contains(row[0], "gtid") && row[0] != auxTable {
			variables = append(variables, "@@GLOBAL."+row[0])
		}
	}
	digest := "SELECT 'variable', SHA2(CONCAT_WS(',', " + strings.Join(variables, ", ") + "), 256)"
	return s.exec(ctx, "PREPARE "+variablesStatement+" FROM "+literal(digest))
}

// Preconnect opens a spare's first connection, unless tests on this server are
// likely to act as administrators. A session copies the global variables when
// it starts, so it would keep a value that another test had set for a moment.
func (a *admin) Preconnect(ctx context.Context, _ sqldb.Lease, db *sql.DB) (usable bool, err error) {
	if a.server.GivenPassword || a.triggersNeedSuper || a.otherAccounts.Load() {
		return true, nil
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return false, err
	}
	return true, conn.Close() // into the pool
}

// isOtherAccount reports whether an account is one that a test could log in to,
// other than the administrator's.
func (a *admin) isOtherAccount(user, host string) bool {
	return user != a.server.Login.User && !slices.Contains([]string{"localhost", "127.0.0.1", "::1", ""}, host)
}
