package clickhouse

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

func TestServerWideStatementsAreRecognised(t *testing.T) {
	t.Parallel()
	for statement, want := range map[string]bool{
		"CREATE OR REPLACE FUNCTION twice AS (n) -> 2 * n": true,
		"create /* app */ user if not exists app":          true,
		"CREATE ROW POLICY mine ON fruit USING 1 TO app":   true,
		"GRANT SELECT ON fruit TO app":                     true,
		"CREATE NAMED COLLECTION bucket AS url = ''":       true,
		"CREATE OR REPLACE TABLE user (role String)":       false,
		"ALTER TABLE user ADD COLUMN quota UInt8":          false,
		"INSERT INTO log SELECT 'CREATE USER app'":         false,
		"CREATE DICTIONARY database (id UInt64)":           false,

		"CREATE TABLE t (n Int8) ENGINE = ReplicatedReplacingMergeTree( '/tables/{shard}/{table}', '{replica}')": true,
		"CREATE TABLE t (n Int8) ENGINE = ReplicatedMergeTree('/tables/{database}/t', '{replica}')":              false,
		"CREATE TABLE t (n Int8) ENGINE = ReplicatedMergeTree('/tables/{uuid}', '{replica}')":                    false,
	} {
		if got := serverWide(statement); got != want {
			t.Errorf("serverWide(%q) = %v", statement, got)
		}
	}
}

func TestASchemasServerGetsWhatItsSQLNeeds(t *testing.T) {
	t.Parallel()
	type withSchemaNeeds struct{ User, Clusters, ReplicaPath string }
	const dictionary = "CREATE DICTIONARY d (id UInt64) PRIMARY KEY id "
	for script, want := range map[string]withSchemaNeeds{
		dictionary + "SOURCE(CLICKHOUSE(TABLE 'fruit'))":                                {User: otherUser},
		dictionary + "source (clickhouse(user 'default' password '' table 'fruit'))":    {User: otherUser},
		dictionary + "SOURCE(CLICKHOUSE(USER 'default' PASSWORD 'mine' TABLE 'fruit'))": {},
		dictionary + "SOURCE(HTTP(URL 'http://app/fruit' FORMAT 'CSV'))":                {},

		"DROP TABLE a ON CLUSTER '{cluster}'; DROP TABLE b ON CLUSTER default":                    {},
		"DROP TABLE a on cluster `main-1`; CREATE TABLE b AS a ENGINE = Distributed('all', d, a)": {Clusters: "all,main-1"},

		"CREATE TABLE t (n Int8) ENGINE = ReplicatedMergeTree ORDER BY n":                       {ReplicaPath: pathByName},
		"CREATE TABLE t (n Int8) ENGINE = ReplicatedReplacingMergeTree(n) ORDER BY n":           {ReplicaPath: pathByName},
		"CREATE TABLE t (n Int8) ENGINE = ReplicatedMergeTree ( '/{database}', 'r') ORDER BY n": {},
		"CREATE TABLE t ON CLUSTER default (n Int8) ENGINE = ReplicatedMergeTree ORDER BY n":    {},
	} {
		plan, err := migration.SQL(script).Plan()
		if err != nil {
			t.Fatal(err)
		}
		o := needsOf(plan).addTo(sqldb.Options{})
		if got := (withSchemaNeeds{o.Env[fallbackUserVariable], o.Env[clustersVariable], o.Env[replicaPathVariable]}); got != want {
			t.Errorf("%s gives %+v, want %+v", script, got, want)
		}
	}
}

func TestAnExistingServersURLKeepsItsParameters(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"clickhouse://[::1]": "clickhouse://default:@[::1]:9000/fresh",
		"tcp://host?secure=true&username=app&password=p%40&database=theirs": "clickhouse://app:p%40@host:9440/fresh?secure=true",
		"clickhouse://app:p@host:1/theirs?compress=lz4":                     "clickhouse://app:p@host:1/fresh?compress=lz4",
	} {
		login, driverWith, err := parseURL(url)
		if err != nil {
			t.Fatal(err)
		}
		login.Name = "fresh"
		if got, _ := driverWith.Render(login); got != want {
			t.Errorf("%s gives %s, want %s", url, got, want)
		}
	}
}
