// Package store stands for the package that sqlc would generate for the shop.
package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Querier is the part of a pgx pool or transaction that the queries need.
type Querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Queries has a method for each of the shop's queries.
type Queries struct{ on Querier }

// New returns the queries, which run on the given pool.
func New(on Querier) Queries { return Queries{on} }

// CreateOrder adds an order and returns its id.
func (q Queries) CreateOrder(ctx context.Context, item string) (id int64, err error) {
	err = q.on.QueryRow(ctx, "INSERT INTO orders (item) VALUES ($1) RETURNING id", item).Scan(&id)
	return id, err
}
