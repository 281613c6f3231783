//go:build suite

package testcontainers_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/postgres"

	"github.com/zukhruf-testing/zukhruf/compat/dbbench/internal/suite"
)

func TestPackage(t *testing.T) {
	given := suite.Given[suite.Container](t)
	server, err := postgres.Run(t.Context(), given.Image, postgres.BasicWaitStrategies(), postgres.WithDatabase("app"),
		postgres.WithSQLDriver("pgx"), testcontainers.WithLabels(given.Labels), testcontainers.WithLogger(log.New(io.Discard, "", 0)))
	testcontainers.CleanupContainer(t, server, testcontainers.StopTimeout(0))
	suite.Check(t, err)
	open := func(t *testing.T) *sql.DB {
		db, err := sql.Open("pgx", server.MustConnectionString(t.Context(), "sslmode=disable"))
		suite.Check(t, err)
		return db
	}
	db := open(t)
	suite.Check(t, errors.Join(suite.Workload.Migrate(t.Context(), db), db.Close(), server.Snapshot(t.Context())))
	suite.Run(t, func(t *testing.T) *sql.DB {
		db := open(t)
		t.Cleanup(func() { suite.Check(t, errors.Join(db.Close(), server.Restore(context.WithoutCancel(t.Context())))) })
		return db
	})
}
