// Package store keeps orders in Postgres.
package store

import (
	"context"
	"database/sql"
)

// Add records an order and returns its number.
func Add(ctx context.Context, db *sql.DB, item string, cents int) (id int, err error) {
	err = db.QueryRowContext(ctx, "INSERT INTO orders (item, cents) VALUES ($1, $2) RETURNING id", item, cents).Scan(&id)
	return id, err
}
