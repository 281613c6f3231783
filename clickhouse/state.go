package clickhouse

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
)

// ourDatabases matches the names of the server's own databases, tests' databases and ledgers.
const ourDatabases = "'^(system|information_schema|INFORMATION_SCHEMA|" + ledger.NamePrefix + "([0-9a-f]{16}|ledger_[0-9a-f]{8}))$'"

// stateSources are the queries that list the server's state. An older server
// cannot run them all, so each names the column of a system table that it
// needs.
var stateSources = []struct{ needs, query string }{
	{"databases.name", "SELECT concat('database ', name) FROM system.databases WHERE NOT match(name, " + ourDatabases + ")"},
	{"tables.name", "SELECT concat('table ', database, '.', name) FROM system.tables WHERE database != '' AND NOT match(database, " + ourDatabases + ")"},
	{"users.name", "SHOW ACCESS"}, // users, roles, grants, row policies, settings profiles and quotas
	{"functions.create_query", "SELECT concat('function ', name, '\\t', create_query) FROM system.functions WHERE create_query != ''"},
	{"named_collections.collection", "SELECT concat('named collection ', name, '\\t', toString(cityHash64(toString(collection)))) FROM system.named_collections"},
	{"workloads.create_query", "SELECT create_query FROM system.workloads"},
	{"resources.create_query", "SELECT create_query FROM system.resources"},
}

// supportedStateQueries returns the stateSources that the server can run,
// joined into as few queries as possible.
func supportedStateQueries(ctx context.Context, db *sql.DB) ([]string, error) {
	columns, err := sqlrows.Column(ctx, db, `SELECT concat(table, '.', name) FROM system.columns WHERE database = 'system'
		AND table IN ('databases', 'tables', 'users', 'functions', 'named_collections', 'workloads', 'resources')`)
	var selects, others []string
	for _, source := range stateSources {
		switch {
		case !slices.Contains(columns, source.needs):
		case strings.HasPrefix(source.query, "SELECT"):
			selects = append(selects, source.query)
		default:
			others = append(others, source.query)
		}
	}
	return append(others, strings.Join(selects, " UNION ALL ")), err
}

func (a *admin) ServerState(ctx context.Context) ([]string, error) {
	state, err := a.keeper.current(ctx, a.db)
	if err != nil {
		return nil, err
	}
	for _, query := range a.stateQueries {
		items, err := sqlrows.Column(ctx, a.db, query)
		if err != nil {
			return nil, err
		}
		state = append(state, items...)
	}
	a.hasOwnTables.Store(slices.ContainsFunc(state, func(item string) bool { return strings.HasPrefix(item, "table ") }))
	return state, nil
}
