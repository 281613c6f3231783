package clickhouse

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// serverWide reports whether a statement changes something that belongs to the
// whole server.
func serverWide(statement string) bool {
	if hasFixedKeeperPath(statement) {
		return true
	}
	changes := false
	for word := range sqlscript.Words(sqlscript.ClickHouse, statement) {
		switch {
		case !changes && (word == "CREATE" || word == "ALTER" || word == "DROP"):
			changes = true
		case !changes:
			return word == "GRANT" || word == "REVOKE"
		case word != "OR" && word != "REPLACE":
			return slices.Contains([]string{
				"DATABASE", "FUNCTION", "MASKING", "NAMED", "POLICY", "PROFILE", "QUOTA",
				"RESOURCE", "ROLE", "ROW", "SETTINGS", "USER", "WORKLOAD",
			}, word)
		}
	}
	return false
}

var keeperPath = regexp.MustCompile(`\bReplicated\w*MergeTree\s*\(\s*'([^']*)'`)

// hasFixedKeeperPath reports whether a statement makes a replicated table whose
// path in Keeper would be the same in every test's database.
func hasFixedKeeperPath(statement string) bool {
	return slices.ContainsFunc(keeperPath.FindAllStringSubmatch(statement, -1), func(match []string) bool {
		return !strings.Contains(match[1], "{database}") && !strings.Contains(match[1], "{uuid}")
	})
}

var (
	pathlessEngine = regexp.MustCompile(`\b(?i:ENGINE)\s*=?\s*Replicated\w*MergeTree\b\s*(?:$|[^(\s]|\(\s*[^'\s])`)
	onCluster      = regexp.MustCompile(`(?i)\bON\s+CLUSTER\b`)
)

// needsReplicaPath reports whether a statement makes a replicated table with no
// path in Keeper and no ON CLUSTER. The server's default path contains {uuid},
// which it refuses without ON CLUSTER.
func needsReplicaPath(statement string) bool {
	return pathlessEngine.MatchString(statement) && !onCluster.MatchString(statement)
}

// clusterName matches ON CLUSTER, the Distributed engine and the cluster table
// functions. It does not match a macro, such as '{cluster}'.
var clusterName = regexp.MustCompile(`(?:\b(?i:ON\s+CLUSTER)\s+|\b(?:Distributed|cluster|clusterAllReplicas)\s*\(\s*)['"` + "`" + `]?([A-Za-z_][\w-]*)`)

// namedClusters returns the clusters that a statement names.
func namedClusters(statement string) (names []string) {
	for _, match := range clusterName.FindAllStringSubmatch(statement, -1) {
		names = append(names, match[1])
	}
	return names
}

var (
	clickHouseSource = regexp.MustCompile(`(?i)\bSOURCE\s*\(\s*CLICKHOUSE\s*\(`)
	givenPassword    = regexp.MustCompile(`(?i)\bPASSWORD\s+'[^']`)
)

// makesPasswordlessDictionary reports whether a statement makes a dictionary
// that reads from ClickHouse, and gives it no password to log in with.
func makesPasswordlessDictionary(statement string) bool {
	return clickHouseSource.MatchString(statement) && !givenPassword.MatchString(statement)
}
