//go:build engine && testbed

package postgres_test

import (
	"errors"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// The testbed's stand-in for this image has TimescaleDB and pg_cron as well.
const postGIS = "postgis/postgis:17-3.5"

func TestExtensionsWithWorkers(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	server.Image = postGIS
	o := server.Options(schema.SQL(`CREATE EXTENSION timescaledb;
		CREATE TABLE visits (at timestamptz NOT NULL, place geometry); SELECT create_hypertable('visits', 'at');
		INSERT INTO visits VALUES ('2001-01-01', 'POINT(1 2)')`))
	o.Settings = map[string]string{"shared_preload_libraries": "timescaledb,pg_cron", "timescaledb.bgw_launcher_poll_time": "20"}

	h := subject.New(t, o)
	want(t, h, "SELECT ST_AsText(place) FROM visits", "POINT(1 2)")
	var spare string
	expect.Eventually(t, func() error {
		_, databases := leasetest.Inventory(t, h)
		for _, d := range databases {
			if d.State == inventory.Spare {
				spare = d.Name
				return nil
			}
		}
		return errors.New("there is no spare yet")
	})
	const schedulers = "SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'TimescaleDB%Scheduler' AND datname = $1"
	expect.Eventually(t, func() error {
		if value(t, h, schedulers, h.Name) == "0" {
			return errors.New("the test's own database has no job scheduler")
		}
		return nil
	})
	exec(t, h, "SELECT pg_sleep(0.2)") // ten rounds of the launcher
	if got := value(t, h, "SELECT count(*) FROM pg_stat_activity WHERE datname = $1", spare); got != "0" {
		t.Errorf("%s sessions run in a spare", got)
	}
	want(t, subject.New(t, o), "SELECT count(*) FROM visits", "1")

	o.Schema = schema.SQL("CREATE EXTENSION pg_cron; SELECT cron.schedule('* * * * *', 'SELECT 1')")
	spytest.Fails(t, func(t testing.TB) { subject.New(t, o) }, "use Start")
	want(t, subject.Start(t, o), "SELECT count(*) FROM cron.job", "1")
}

func TestPostgres15(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	server.Image = "postgres:15"
	for range 2 {
		h := server.Lease(t, schema.SQL(shop))
		want(t, h, "SELECT current_setting('server_version_num')::int / 10000", "15")
		exec(t, h, "CREATE ROLE once; DROP TABLE orders CASCADE")
		expect.NoError(t, h.Cleanup(t.Context()))
	}
	want(t, subject.Start(t, server.Options(oneTable)), "SELECT count(*) FROM t", "0")
}
