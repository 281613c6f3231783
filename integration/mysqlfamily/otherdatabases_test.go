//go:build engine

package mysqlfamily_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// MySQL runs the same code, and takes several times as long to boot these servers.
func TestRowsInASchemasOtherDatabaseReachNoLaterTest(t *testing.T) {
	t.Parallel()
	o := mariadb.Options(leasetest.Subject{}.Private(t).Options(schema.SQL(`
		CREATE DATABASE audit;
		CREATE TABLE audit.log (item TEXT);
		CREATE TABLE orders (item TEXT);
		CREATE VIEW log AS SELECT * FROM audit.log;
		CREATE TRIGGER logged AFTER INSERT ON orders FOR EACH ROW INSERT INTO audit.log VALUES (NEW.item);`)))
	reader := mariadb.New(t, o)
	expect.Equal(t, "the log's rows", value(t, reader.DB, "SELECT COUNT(*) FROM log"), "0")

	writer := mariadb.New(t, o)
	expect.Equal(t, "the server after a test that only read", writer.ContainerID, reader.ContainerID)
	exec(t, writer.DB, "INSERT INTO orders VALUES ('tea')")
	expect.Equal(t, "the log's rows", value(t, writer.DB, "SELECT COUNT(*) FROM log"), "1")
	expect.NoError(t, writer.Cleanup(t.Context()))

	expect.Equal(t, "the log's rows in a later test", value(t, mariadb.New(t, o).DB, "SELECT COUNT(*) FROM log"), "0")
}
