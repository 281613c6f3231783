//go:build engine || supervised

// Package postgres shows a fresh, migrated database for each test:
//
//	go run ./cmd/zukhruf-docker-tests ./examples/postgres
package postgres

import (
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var migrations = schema.Files(os.DirFS("migrations"))

func TestEveryOrderIsTheFirst(t *testing.T) {
	for _, item := range []string{"tea", "dates", "saffron"} {
		t.Run(item, func(t *testing.T) {
			t.Parallel()
			db := postgres.New(t, postgres.Options{Schema: migrations})
			var id int
			err := db.DB.QueryRow("INSERT INTO orders (item) VALUES ($1) RETURNING id", item).Scan(&id)
			if err != nil || id != 1 {
				t.Errorf("got order %d, %v; want order 1", id, err)
			}
		})
	}
}

func TestTheMigrationsRulesHold(t *testing.T) {
	t.Parallel()
	db := postgres.New(t, postgres.Options{Schema: migrations})
	if _, err := db.DB.Exec("INSERT INTO orders (item, quantity) VALUES ('tea', 0)"); err == nil {
		t.Error("an order for nothing was accepted")
	}
}
