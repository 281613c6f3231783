package clickhouse

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// pathByName is the default Keeper path for schemas whose replicated tables
// cannot use the server's own default. See [needsReplicaPath].
const pathByName = "/clickhouse/tables/{shard}/{database}/{table}"

// schemaNeeds is what a schema needs in its server's configuration.
type schemaNeeds struct {
	clusters     []string
	replicaPath  bool
	loopbackUser bool
}

// knownNeeds holds the schemaNeeds of each plan that has been seen, by its key.
var knownNeeds sync.Map

// constructor is the dialect's New or Start.
type constructor = func(context.Context, fixture.Owner, sqldb.Options) (*database.Handle, error)

// withSchemaNeeds wraps get, and adds to its options whatever the schema needs
// in the server's configuration.
func withSchemaNeeds(get constructor) constructor {
	return func(ctx context.Context, owner fixture.Owner, o sqldb.Options) (*database.Handle, error) {
		plan, err := o.Schema.Plan()
		if err != nil || o.Image == "" {
			return get(ctx, owner, o) // get reports the error; without an image, there is no container to configure
		}
		needs := needsOf(plan)
		h, err := get(ctx, owner, needs.addTo(o))
		if err != nil || !plan.Opaque() || o.User != "" || h.User != defaultUser {
			return h, err
		}

		// The dictionaries that Go code makes can be seen only after it has run.
		definitions, err := sqlrows.Column(ctx, h.DB, "SELECT create_table_query FROM system.tables WHERE database = currentDatabase() AND engine = 'Dictionary'")
		if err != nil {
			return nil, fmt.Errorf("listing the schema's dictionaries: %w", err)
		}
		if !slices.ContainsFunc(definitions, makesPasswordlessDictionary) {
			return h, nil
		}
		if err := h.Cleanup(ctx); err != nil {
			return nil, fmt.Errorf("giving up a server on which the schema's dictionaries cannot load: %w", err)
		}
		needs.loopbackUser = true
		knownNeeds.Store(plan.Key, needs)
		return get(ctx, owner, needs.addTo(o))
	}
}

func needsOf(plan *migration.Plan) schemaNeeds {
	if known, ok := knownNeeds.Load(plan.Key); ok {
		return known.(schemaNeeds)
	}
	var needs schemaNeeds
	for statement, err := range plan.Statements(sqlscript.ClickHouse) {
		if err == nil { // a syntax error is reported when the plan is applied
			needs.clusters = append(needs.clusters, namedClusters(statement.SQL)...)
			needs.replicaPath = needs.replicaPath || needsReplicaPath(statement.SQL)
			needs.loopbackUser = needs.loopbackUser || makesPasswordlessDictionary(statement.SQL)
		}
	}
	// Leave out "default", which every server has. Each different list of names
	// needs another shared server.
	needs.clusters = slices.DeleteFunc(needs.clusters, func(name string) bool { return name == "default" })
	slices.Sort(needs.clusters)
	needs.clusters = slices.Compact(needs.clusters)
	known, _ := knownNeeds.LoadOrStore(plan.Key, needs)
	return known.(schemaNeeds)
}

func (n schemaNeeds) addTo(o sqldb.Options) sqldb.Options {
	env := map[string]string{}
	maps.Copy(env, o.Env)
	if len(n.clusters) > 0 {
		env[clustersVariable] = strings.TrimPrefix(env[clustersVariable]+","+strings.Join(n.clusters, ","), ",")
	}
	if n.replicaPath && env[replicaPathVariable] == "" {
		env[replicaPathVariable] = pathByName
	}
	if n.loopbackUser && o.User == "" {
		env[fallbackUserVariable] = otherUser
	}
	o.Env = env
	return o
}
