package clickhouse

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/lease"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
)

// pathByName is the path in Keeper of a table that cannot have the server's default.
const pathByName = "/clickhouse/tables/{shard}/{database}/{table}"

// schemaNeeds is what a schema needs in its server's configuration.
type schemaNeeds struct {
	clusters     []string
	replicaPath  bool
	loopbackUser bool
}

// knownNeeds holds the schemaNeeds of each plan that has been seen, by its key.
var knownNeeds sync.Map

// acquireFitted calls the dialect's New or Start, with options that give the
// schema what it needs.
func acquireFitted(t testing.TB, o Options, get func(testing.TB, lease.Options) *database.Handle) *database.Handle {
	t.Helper()
	plan, err := migration.Schema(o.Schema).Plan()
	if err != nil || o.Image == "" {
		return get(t, lease.Options(o)) // it reports the error, or the server is not ours to configure
	}
	needs := needsOf(plan)
	h := get(t, needs.addTo(o))
	if !plan.Opaque() || o.User != "" || h.User != defaultUser {
		return h
	}

	// Code shows its dictionaries only once it has run.
	ctx, cancel := acquire.Context(t)
	defer cancel()
	definitions, err := handle.Column(ctx, h.DB, "SELECT create_table_query FROM system.tables WHERE database = currentDatabase() AND engine = 'Dictionary'")
	if err != nil {
		t.Fatalf("clickhouse: listing the schema's dictionaries: %v", err)
	}
	if !slices.ContainsFunc(definitions, makesPasswordlessDictionary) {
		return h
	}
	if err := h.Cleanup(ctx); err != nil {
		t.Fatalf("clickhouse: giving up a server on which the schema's dictionaries cannot load: %v", err)
	}
	needs.loopbackUser = true
	knownNeeds.Store(plan.Key, needs)
	return get(t, needs.addTo(o))
}

func needsOf(plan *migration.Plan) schemaNeeds {
	if known, ok := knownNeeds.Load(plan.Key); ok {
		return known.(schemaNeeds)
	}
	var needs schemaNeeds
	for statement, err := range plan.Statements(sqlscript.ClickHouse) {
		if err == nil { // applying the plan reports an error
			needs.clusters = append(needs.clusters, namedClusters(statement.SQL)...)
			needs.replicaPath = needs.replicaPath || needsReplicaPath(statement.SQL)
			needs.loopbackUser = needs.loopbackUser || makesPasswordlessDictionary(statement.SQL)
		}
	}
	// Every server has "default", and each other set of names costs a shared server.
	needs.clusters = slices.DeleteFunc(needs.clusters, func(name string) bool { return name == "default" })
	slices.Sort(needs.clusters)
	needs.clusters = slices.Compact(needs.clusters)
	known, _ := knownNeeds.LoadOrStore(plan.Key, needs)
	return known.(schemaNeeds)
}

func (n schemaNeeds) addTo(o Options) lease.Options {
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
	return lease.Options(o)
}
