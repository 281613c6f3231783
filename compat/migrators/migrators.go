// Package migrators shows schema.Migrator with goose and with golang-migrate.
// Its tests also hold schema.Files to what those tools make of the same folder.
package migrators

import (
	"context"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/pressly/goose/v3"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// Goose runs the migrations in fsys with goose, and with them those that Go
// code has registered.
func Goose(dialect goose.Dialect, fsys fs.FS) schema.Schema {
	return schema.Migrator("goose", fsys, func(ctx context.Context, db *database.Handle) error {
		provider, err := goose.NewProvider(dialect, db.DB, fsys)
		if err != nil {
			return err
		}
		_, err = provider.Up(ctx)
		return err
	})
}

// GolangMigrate runs the migrations in fsys on Postgres with golang-migrate.
func GolangMigrate(fsys fs.FS) schema.Schema {
	return schema.Migrator("golang-migrate", fsys, func(_ context.Context, db *database.Handle) error {
		source, err := iofs.New(fsys, ".")
		if err != nil {
			return err
		}
		target, err := migratepgx.WithInstance(db.DB, &migratepgx.Config{})
		if err != nil {
			return err
		}
		defer target.Close() // it holds a connection
		m, err := migrate.NewWithInstance("iofs", source, "pgx", target)
		if err != nil {
			return err
		}
		return m.Up()
	})
}
