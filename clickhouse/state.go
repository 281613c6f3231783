package clickhouse

import (
	"context"
	"database/sql"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

// notOurs is true of a database's name unless it is a test's, a ledger's or the server's own.
const notOurs = " NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA') AND substring(%[1]s, 1, length('" + lease.NamePrefix + "')) != '" + lease.NamePrefix + "'"

// stateQueries list what belongs to the whole server. Each is run if the server
// has the column that it needs, in a table of the database system.
var stateQueries = []struct{ needs, query string }{
	{"databases.name", fmt.Sprintf("SELECT concat('database ', name) FROM system.databases WHERE name"+notOurs, "name")},
	{"tables.name", fmt.Sprintf("SELECT concat('table ', database, '.', name) FROM system.tables WHERE database != '' AND database"+notOurs, "database")},
	{"users.name", "SHOW ACCESS"}, // users, roles, grants, row policies, settings profiles and quotas
	{"functions.create_query", "SELECT create_query FROM system.functions WHERE create_query != ''"},
	{"named_collections.collection", "SELECT concat('named collection ', name, ' ', toString(cityHash64(toString(collection)))) FROM system.named_collections"},
	{"workloads.create_query", "SELECT create_query FROM system.workloads"},
	{"resources.create_query", "SELECT create_query FROM system.resources"},
}

func (a *admin) ServerState(ctx context.Context) ([]string, error) {
	columns, err := column(ctx, a.db, `SELECT concat(table, '.', name) FROM system.columns WHERE database = 'system'
		AND table IN ('databases', 'tables', 'users', 'functions', 'named_collections', 'workloads', 'resources')`)
	if err != nil {
		return nil, err
	}
	state, err := keeperState(ctx, a.db)
	if err != nil {
		return nil, err
	}
	for _, q := range stateQueries {
		if !slices.Contains(columns, q.needs) {
			continue
		}
		lines, err := column(ctx, a.db, q.query)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", q.query, err)
		}
		state = append(state, lines...)
	}
	return state, nil
}

// maxKeeperLeftovers is how many nodes named for a database or a table's UUID one
// node of Keeper may have. A drop leaves such a node behind, empty, and SQL
// cannot remove it. No later test uses its name, so it costs only memory.
const maxKeeperLeftovers = 2000

// privateNode matches a node whose name no other test's path can have.
var privateNode = regexp.MustCompile(lease.NamePrefix + `|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// keeperState lists the replicated tables and databases whose paths another test
// could use too. It reads Keeper itself, where a dropped table stays for minutes.
func keeperState(ctx context.Context, db *sql.DB) (state []string, err error) {
	for pending := []string{"/"}; len(pending) > 0; pending = pending[1:] {
		node := pending[0]
		children, err := keeperChildren(ctx, db, node)
		if err != nil {
			return nil, err
		}
		if slices.Contains(children, "metadata") && slices.Contains(children, "replicas") {
			state = append(state, "Keeper path "+node)
			continue
		}
		all := len(children)
		children = slices.DeleteFunc(children, privateNode.MatchString)
		if all-len(children) > maxKeeperLeftovers {
			state = append(state, "leftovers of dropped tables in Keeper, under "+node)
		}
		for _, child := range children {
			if child := path.Join(node, child); !slices.Contains(keepersOwn, child) {
				pending = append(pending, child)
			}
		}
	}
	return state, nil
}

// keepersOwn are the nodes in which Keeper and the server keep their own records.
var keepersOwn = []string{"/keeper", "/zookeeper", "/clickhouse/task_queue", "/clickhouse/sessions"}

// keeperChildren returns the names below a node. There are none if the node has
// just been removed, or if the image turns Keeper off.
func keeperChildren(ctx context.Context, db *sql.DB, node string) ([]string, error) {
	children, err := column(ctx, db, "SELECT name FROM system.zookeeper WHERE path = ?", node)
	if code := codeOf(err); err != nil && code != unknownTable && (code != keeperError || !strings.Contains(err.Error(), "No node")) {
		return nil, fmt.Errorf("reading %s in Keeper: %w", node, err)
	}
	return children, nil
}
