//go:build engine

package clickhouse_test

import (
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestFilesWritesVersionTablesAndStandsForTheDumpedDatabase(t *testing.T) {
	t.Parallel()
	for query, files := range map[string]fstest.MapFS{
		"SELECT version FROM schema_migrations WHERE dirty = 0 ORDER BY sequence DESC LIMIT 1": {
			"1_a.up.sql": {}, "3_b.up.sql": {Data: []byte("SELECT count() FROM schema_migrations")},
		},
		"SELECT count() FROM goose_db_version WHERE is_applied": {"1_a.sql": {Data: []byte("-- +goose Up")}, "2_b.sql": {}},
		"SELECT max(version) FROM schema_migrations FINAL WHERE applied": {
			"1_a.sql": {Data: []byte("-- migrate:up")}, "3_b.sql": {Data: []byte("-- migrate:up")},
		},
		"SELECT n FROM item": {"shop.sql": {Data: []byte(
			"CREATE DATABASE shop; USE shop; CREATE TABLE shop.item (n UInt8) ENGINE = Memory; INSERT INTO item SELECT 3 AS n")}},
	} {
		h := clickhouse.New(t, clickhouse.Options{Image: image, Schema: schema.Files(files)})
		if got := ask(t, h.DSN, query); got != "3" {
			t.Errorf("%s: got %s, want 3", query, got)
		}
	}
}
