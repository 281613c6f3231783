//go:build engine

package postgres_test

import (
	"database/sql"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"

	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// Programs of both releases may use one server, each with its own template.
func TestATemplateOfAnEarlierKeyVersionIsRebuiltAndLeftWhole(t *testing.T) {
	t.Parallel()
	migrations := schema.Files(fstest.MapFS{"1_a.sql": {Data: []byte("CREATE TABLE a (id int);")}})
	const earlierKey = "3c88efd2c6156b455e4209c5147981587765b1ac1d1dc8632f0f3d281a7ffd79" // of those, in version 2
	server := subject.Private(t)
	earlier := server.Lease(t, schema.SQL("CREATE TABLE misread (id int)"))
	ledger, err := sql.Open("pgx", strings.Replace(earlier.DSN, earlier.Name, ledger.DatabaseName(earlier.User), 1))
	expect.NoError(t, err)
	defer ledger.Close()
	var template string
	expect.NoError(t, ledger.QueryRow(`UPDATE zukhruf.ledger SET id = $1
		WHERE name = (SELECT template FROM zukhruf.ledger WHERE name = $2) RETURNING name`, earlierKey, earlier.Name).Scan(&template))

	h := server.Lease(t, migrations)
	want(t, h, "SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 'public'", "a")
	if _, all := leasetest.Inventory(t, h); !slices.ContainsFunc(all, func(d inventory.Database) bool {
		return d.Name == template && d.State == inventory.Template && d.Bytes > 0
	}) {
		t.Errorf("the earlier template %s is not among %v", template, all)
	}
}
