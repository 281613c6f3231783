//go:build engine

package clickhouse_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestNewStartsFromWhatTheImageMade(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	server.BuildImage(t, "FROM "+image+`
		ENV CLICKHOUSE_USER=app CLICKHOUSE_DB=shop
		COPY seed.sql /docker-entrypoint-initdb.d/
		COPY region.xml /etc/clickhouse-server/config.d/
		CMD ["--", "--macros.flag=given"]`,
		map[string]string{
			"seed.sql":   "CREATE TABLE shop.seeds ENGINE = MergeTree ORDER BY n AS SELECT number AS n FROM numbers(3)",
			"region.xml": "<clickhouse><macros><shard>east</shard></macros></clickhouse>",
		})
	for range 2 {
		h := server.Lease(t, shop)
		if got := ask(t, h.DSN, "SELECT count() FROM seeds"); got != "3" || h.User != "app" || h.Name != "shop" {
			t.Errorf("%s finds %s rows in %s, want app to find the init script's 3 in shop", h.User, got, h.Name)
		}
		if got := ask(t, h.DSN, "SELECT arrayStringConcat(arraySort(groupArray(substitution)), ' ') FROM system.macros WHERE macro IN ('shard', 'flag')"); got != "east given" {
			t.Errorf("the macros from the image's file and CMD are %q", got)
		}
		mustExec(t, h, "DROP TABLE seeds")
	}
}

func TestDataBakedIntoTheImageIsUsed(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	server.BuildImage(t, "FROM "+image+"\nCOPY --chown=101:101 baked /var/lib/clickhouse/", map[string]string{
		"baked/metadata/archive.sql":         "ATTACH DATABASE archive ENGINE = Ordinary",
		"baked/metadata/archive/prices.sql":  "ATTACH TABLE prices (n UInt8) ENGINE = File(CSV)",
		"baked/data/archive/prices/data.CSV": "7\n",
	})
	h := server.Lease(t, shop)
	if got := ask(t, h.DSN, "SELECT sum(n) FROM archive.prices"); got != "7" || h.Name != "test" {
		t.Errorf("the baked table sums to %s, and the database is %s, want 7 on a dedicated server", got, h.Name)
	}
}

func TestAnImageThatTakesNoPasswordIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for variable, value := range map[string]string{"CLICKHOUSE_SKIP_USER_SETUP": "1", "CLICKHOUSE_PASSWORD_FILE": "/run/secrets/password"} {
		spytest.Fails(t, func(t testing.TB) {
			clickhouse.New(t, clickhouse.Options{Image: image, Env: map[string]string{variable: value}})
		}, variable, "Options.Password")
	}
	spytest.Fails(t, func(t testing.TB) {
		clickhouse.Start(t, clickhouse.Options{Image: image, Password: "not-its-own", Env: map[string]string{"CLICKHOUSE_SKIP_USER_SETUP": "1"}})
	}, "refuses the login of default")
}
