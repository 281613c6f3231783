//go:build engine

package postgres_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

func TestAPoolReachesTheTestsDatabaseAndClosesWithTheTest(t *testing.T) {
	t.Parallel()
	h := postgres.New(t, postgres.Options{Schema: migrations})
	var pool *pgxpool.Pool
	t.Run("user", func(t *testing.T) {
		pool = postgres.Pool(t, h)
		expect.Value(pool.Exec(t.Context(), "UPDATE items SET name = 'dates'"))(t)
	})
	want(t, h, "SELECT name FROM items", "dates")
	expect.ErrorContains(t, pool.Ping(t.Context()), "closed pool")
}

func TestAPoolsOpenTransactionDoesNotHoldUpCleanup(t *testing.T) {
	t.Parallel()
	var tx pgx.Tx
	t.Run("user", func(t *testing.T) {
		pool := postgres.Pool(t, postgres.New(t, postgres.Options{Schema: migrations}))
		tx = expect.Value(pool.Begin(context.Background()))(t)
		expect.Value(tx.Exec(t.Context(), "LOCK items"))(t)
	})
	expect.Eventually(t, func() error {
		if _, err := tx.Exec(t.Context(), "SELECT 1"); err == nil {
			return errors.New("the transaction has outlived its database")
		}
		return nil
	})
	_ = tx.Rollback(t.Context()) // it fails, but gives the connection back
}

func TestAPoolThatCannotConnectFailsTheTest(t *testing.T) {
	t.Parallel()
	h := postgres.New(t, postgres.Options{})
	spytest.Fails(t, func(t testing.TB) { postgres.Pool(t, h.As(h.User, "wrong")) }, "postgres.Pool", "password authentication failed")
	for _, other := range []*database.Handle{nil, {}, {URL: "mysql://user@127.0.0.1:1/shop"}, h.Via("no port")} {
		spytest.Fails(t, func(t testing.TB) { postgres.Pool(t, other) }, "postgres.Pool: the handle has no postgresql:// URL")
	}
}
