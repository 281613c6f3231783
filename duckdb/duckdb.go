// Package duckdb gives each test an in-memory DuckDB database of its own,
// already migrated. It needs no engine, but its driver needs cgo.
package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// noDSN is a DSN that the driver rejects, with an error that quotes this text.
// An empty DSN, or ":memory:", would silently open another, empty database.
const noDSN = ":an in-memory DuckDB database has no DSN, use the handle's DB"

// Options describe a database. The zero value is an empty one.
type Options struct {
	// Schema is applied anew to each database: there is no template.
	Schema schema.Schema
}

// New returns a fresh database. All the connections of the handle's DB see it,
// and nothing else can: the driver refuses the handle's DSN. Cleanup closes the
// connections and then the database.
func New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	keepRequested := acquire.KeepRequested(t)
	ctx, cancel := acquire.Context(t)
	defer cancel()
	plan, err := migration.Of(o.Schema).Plan()
	if err != nil {
		t.Fatalf("duckdb: %v", err)
	}
	h, err := create()
	if err != nil {
		t.Fatalf("duckdb: %v", err)
	}
	acquire.Cleanup(t, "the DuckDB database", func(ctx context.Context) error {
		t.Helper()
		if keepRequested && acquire.Failed(t) {
			t.Log("the DuckDB database was not kept: it is in this process's memory")
		}
		return h.Cleanup(ctx)
	})
	if err := plan.Apply(ctx, h, migration.Dialect{Syntax: sqlscript.DuckDB}); err != nil {
		t.Fatalf("duckdb: applying the schema: %v", err)
	}
	return h
}

func create() (*database.Handle, error) {
	// By default DuckDB spills into the working directory, where parallel tests
	// would share files and a killed test would leave them behind.
	spill, err := scratch.New()
	if err != nil {
		return nil, fmt.Errorf("making a temporary directory: %w", err)
	}
	settings := url.Values{"temp_directory": {filepath.Join(spill.Path, "spill")}}
	connector, err := duckdb.NewConnector(":memory:?"+settings.Encode(), nil)
	if err != nil {
		return nil, errors.Join(err, spill.Remove())
	}
	db := &instance{connector: connector}
	driver := database.Driver{Open: func(string) (*sql.DB, error) { return sql.OpenDB(db), nil }}
	return database.New(driver, database.Handle{Name: "memory", DSN: noDSN}, func(context.Context) error {
		return errors.Join(db.free(), spill.Remove())
	})
}
