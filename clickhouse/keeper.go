package clickhouse

import (
	"context"
	"database/sql"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
)

// maxKeeperLeftovers is how many private children (see privateNode) a Keeper
// node may have before the server is retired. A drop leaves such a child
// behind, empty, and SQL cannot remove it. No later test uses its name, so it
// costs only memory.
const maxKeeperLeftovers = 2000

// privateNode matches a node that is named after a test's database or a table's
// UUID, so no other test can use the same path.
var privateNode = regexp.MustCompile(ledger.NamePrefix + `|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// keeperPaths remembers what [sharedPaths] found, since reading Keeper takes many round trips.
type keeperPaths struct {
	mu     sync.Mutex
	read   bool
	writes uint64 // the server's count of writes to Keeper when state was read
	state  []string
}

// current returns the result of [sharedPaths]. It reads Keeper again only if
// the server has written to it since the last call.
func (k *keeperPaths) current(ctx context.Context, db *sql.DB) ([]string, error) {
	var writes uint64
	err := db.QueryRowContext(ctx, "SELECT sum(value) FROM system.events WHERE event IN ('ZooKeeperCreate', 'ZooKeeperMulti', 'ZooKeeperRemove')").Scan(&writes)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.read || writes > k.writes {
		state, err := sharedPaths(ctx, db)
		if err != nil {
			return nil, err
		}
		k.read, k.writes, k.state = true, writes, state
	}
	return slices.Clone(k.state), nil
}

// sharedPaths lists the replicated tables and databases whose paths another test
// could use too. It reads Keeper and not the system tables, because a dropped
// table stays in Keeper for minutes.
func sharedPaths(ctx context.Context, db *sql.DB) (state []string, err error) {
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
			if child := path.Join(node, child); !slices.Contains(internalNodes, child) {
				pending = append(pending, child)
			}
		}
	}
	return state, nil
}

// internalNodes are the nodes in which Keeper and the server keep their own
// records.
var internalNodes = []string{"/keeper", "/zookeeper", "/clickhouse/task_queue", "/clickhouse/sessions"}

// keeperChildren returns the names below a node. There are none if the node has
// just been removed, or if the image turns Keeper off.
func keeperChildren(ctx context.Context, db *sql.DB, node string) ([]string, error) {
	children, err := sqlrows.Column(ctx, db, "SELECT name FROM system.zookeeper WHERE path = ?", node)
	if code := codeOf(err); err != nil && code != unknownTable && (code != keeperError || !strings.Contains(err.Error(), "No node")) {
		return nil, fmt.Errorf("reading %s in Keeper: %w", node, err)
	}
	return children, nil
}
