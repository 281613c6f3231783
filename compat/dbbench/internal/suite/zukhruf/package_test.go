//go:build suite

package zukhruf_test

import (
	"database/sql"
	"testing"

	"github.com/zukhruf-testing/zukhruf/compat/dbbench/internal/suite"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestPackage(t *testing.T) {
	options := postgres.Options{Schema: schema.Files(suite.Workload.Files()), Labels: suite.Given[map[string]string](t)}
	suite.Run(t, func(t *testing.T) *sql.DB { return postgres.New(t, options).DB })
}
