// Package peer adapts the benchmarks' workloads to pgtestdb.
package peer

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"

	"github.com/peterldowns/pgtestdb"
)

// Schema is what a workload applies.
type Schema interface {
	Script() string
	Migrate(context.Context, *sql.DB) error
}

// Migrator applies w. It spares pgtestdb from hashing the migrations for each test.
func Migrator(w Schema) pgtestdb.Migrator {
	return migrator{w, fmt.Sprintf("%x", sha256.Sum256([]byte(w.Script())))}
}

type migrator struct {
	workload Schema
	hash     string
}

func (m migrator) Hash() (string, error) { return m.hash, nil }

func (m migrator) Migrate(ctx context.Context, db *sql.DB, _ pgtestdb.Config) error {
	return m.workload.Migrate(ctx, db)
}
