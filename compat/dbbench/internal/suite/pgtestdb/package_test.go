//go:build suite

package pgtestdb_test

import (
	"database/sql"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/peterldowns/pgtestdb"

	"github.com/zukhruf-testing/zukhruf/compat/dbbench/internal/peer"
	"github.com/zukhruf-testing/zukhruf/compat/dbbench/internal/suite"
)

func TestPackage(t *testing.T) {
	server, migrator := suite.Given[pgtestdb.Config](t), peer.Migrator(suite.Workload)
	suite.Run(t, func(t *testing.T) *sql.DB { return pgtestdb.New(t, server, migrator) })
}
