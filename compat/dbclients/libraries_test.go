//go:build engine

package dbclients_test

import (
	"database/sql"
	"testing"
	"testing/fstest"

	"github.com/golang-migrate/migrate/v4/source"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"gorm.io/gorm"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// sqlClient is a database/sql driver. The insert statement has that driver's placeholders.
func sqlClient(driver, insert string) client {
	return func(t *testing.T, db *database.Handle, name string) {
		pool, err := sql.Open(driver, db.DSN)
		expect.NoError(t, err)
		defer pool.Close()
		var product, login string
		expect.NoError(t, pool.QueryRowContext(t.Context(), selectProduct).Scan(&product, &login))
		_, err = pool.ExecContext(t.Context(), insert, name, product, login)
		expect.NoError(t, err)
	}
}

// order is GORM's model of the table orders.
type order struct{ Client, Product, Login string }

func gormClient(open func(dsn string) gorm.Dialector) client {
	return func(t *testing.T, db *database.Handle, name string) {
		orm, err := gorm.Open(open(db.DSN))
		expect.NoError(t, err)
		pool, err := orm.DB()
		expect.NoError(t, err)
		defer pool.Close()
		orm = orm.WithContext(t.Context())
		if !orm.Migrator().HasColumn(&order{}, "Login") {
			t.Error("GORM's migrator does not find the column orders.login")
		}
		row := order{Client: name}
		expect.NoError(t, orm.Raw(selectProduct).Row().Scan(&row.Product, &row.Login))
		expect.NoError(t, orm.Create(&row).Error)
	}
}

// orderMigration is orderScript as a migration for golang-migrate.
func orderMigration(t *testing.T, name string) source.Driver {
	migrations, err := iofs.New(fstest.MapFS{"1_order.up.sql": {Data: []byte(orderScript(name))}}, ".")
	expect.NoError(t, err)
	return migrations
}
