package postgres

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// poolCloseWait is how long cleanup waits for a test to give back its pool's connections.
const poolCloseWait = 250 * time.Millisecond

// Pool returns a connected pgx pool on db, for code that does not use database/sql,
// such as sqlc's output for pgx. db may come from [New] or [Start], or from a
// handle's As or Via.
//
// The test's cleanup closes the pool. Unlike [pgxpool.Pool.Close], it does not hang
// on a transaction that the test has left open. The pool has pgx's default settings,
// and ignores PGTZ, PGOPTIONS and the like. For other settings, make your own from db.URL.
func Pool(t testing.TB, db *database.Handle) *pgxpool.Pool {
	t.Helper()
	return acquire.With(t, "postgres.Pool", openPool, db)
}

func openPool(ctx context.Context, owner fixture.Owner, db *database.Handle) (*pgxpool.Pool, error) {
	// With an empty URL, pgx would connect to whatever server is on this machine.
	if db == nil || !strings.HasPrefix(db.URL, "postgresql://") {
		return nil, errors.New("the handle has no postgresql:// URL: it must come from postgres.New or postgres.Start")
	}
	config, err := parseWith(db.URL, pgxpool.ParseConfig, func(c *pgxpool.Config) *pgx.ConnConfig { return c.ConnConfig })
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	owner.OnEnd("the pgx pool", func(context.Context, fixture.Ending) error {
		closePool(pool)
		return nil
	})
	return pool, pool.Ping(ctx)
}

// closePool stops waiting if a connection is still in use, as after a t.Fatal inside
// a transaction. The database's own cleanup then ends that connection's session.
func closePool(pool *pgxpool.Pool) {
	closed := make(chan struct{})
	go func() {
		pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(poolCloseWait):
	}
}
