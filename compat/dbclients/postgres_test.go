//go:build engine

package dbclients_test

import (
	"testing"

	"github.com/golang-migrate/migrate/v4"
	_ "github.com/golang-migrate/migrate/v4/database/postgres"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/lib/pq"
	gormpostgres "gorm.io/driver/postgres"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const postgresInsert = "INSERT INTO orders VALUES ($1, $2, $3)"

func TestPostgresClientsLogInReadAndWrite(t *testing.T) {
	t.Parallel()
	matrix{
		images: []string{defaultImage, "postgres:15"},
		shared: func(t testing.TB, image string, s schema.Schema) *database.Handle {
			return postgres.New(t, postgres.Options{Image: image, Schema: s})
		},
		dedicated: func(t testing.TB, image string, s schema.Schema) *database.Handle {
			return postgres.Start(t, postgres.Options{Image: image, Schema: s})
		},
		// golang-migrate needs CREATE for its table of versions.
		createRole: `
			CREATE ROLE %[1]s LOGIN PASSWORD '%[2]s';
			GRANT SELECT, INSERT ON products, orders TO %[1]s;
			GRANT CREATE ON SCHEMA public TO %[1]s;`,
		clients: map[string]client{
			"lib-pq":         sqlClient("postgres", postgresInsert),
			"golang-migrate": migratePostgres,
			"pgxpool":        pgxPool,
			"GORM":           gormClient(gormpostgres.Open),
			"psql":           psql,
			"JDBC":           jdbcClient("postgresql.jar"),
			"psycopg":        pythonClient("psycopg"),
			"node-postgres":  nodeClient("pg"),
		},
	}.run(t)
}

func migratePostgres(t *testing.T, db *database.Handle, name string) {
	m, err := migrate.NewWithSourceInstance("iofs", orderMigration(t, name), db.URL)
	expect.NoError(t, err)
	defer m.Close()
	expect.NoError(t, m.Up())
}

func pgxPool(t *testing.T, db *database.Handle, name string) {
	pool, err := pgxpool.New(t.Context(), db.URL)
	expect.NoError(t, err)
	defer pool.Close()
	var product, login string
	expect.NoError(t, pool.QueryRow(t.Context(), selectProduct).Scan(&product, &login))
	_, err = pool.Exec(t.Context(), postgresInsert, name, product, login)
	expect.NoError(t, err)
}

func psql(t *testing.T, db *database.Handle, name string) {
	runProgram(t, nil, "psql", "--no-psqlrc", "--no-password", "--command", orderScript(name), db.URL)
}
