// Package outage is a client that survives the loss of its database. Its test
// shows how a proxy takes the database from one test and from no other:
//
//	go run ./cmd/zukhruf-docker-tests ./examples/outage
package outage

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Ledger records payments in Postgres.
type Ledger struct {
	DB      *sql.DB
	Timeout time.Duration // of one attempt
	OnRetry func(error)
}

// Record stores a payment once, and keeps trying until ctx ends.
func (l *Ledger) Record(ctx context.Context, id string, cents int) error {
	for {
		err := l.insert(ctx, id, cents)
		if err == nil || !transient(err) {
			return err
		}
		l.OnRetry(err)
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("recording payment %s: %w", id, errors.Join(err, ctx.Err()))
		}
	}
}

func (l *Ledger) insert(ctx context.Context, id string, cents int) error {
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	// An attempt whose reply was lost may have been committed.
	_, err := l.DB.ExecContext(ctx, "INSERT INTO payments VALUES ($1, $2) ON CONFLICT (id) DO NOTHING", id, cents)
	return err
}

// transient is true unless the server has objected to the statement itself.
func transient(err error) bool {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	return !answered || strings.HasPrefix(answer.Code, "08") || strings.HasPrefix(answer.Code, "57")
}
