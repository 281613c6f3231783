package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// livenessQuery never ends. It sends a row now and then, so that the server
// notices when its client has gone.
const livenessQuery = "SELECT sleepEachRow(0.25) FROM system.numbers SETTINGS max_execution_time = 0"

// livenessID is the id of the query that shows that an owner is alive.
func livenessID(owner string) string { return ledger.NamePrefix + owner }

// startLiveness starts the liveness query, which runs until its connection
// closes, and returns once other processes can see it. ClickHouse has no
// session locks, so this query takes their place.
func (a *admin) startLiveness(ctx context.Context, owner string) error {
	var life context.Context
	// With a deadline on the context, the driver does not apply its own read
	// timeout.
	life, a.stopLiveness = context.WithTimeout(context.Background(), forever)
	life = ch.Context(life, ch.WithQueryID(livenessID(owner)), ch.WithSettings(ch.Settings{
		"max_block_size":    1,
		"interactive_delay": 250_000,
		// A process that is stopped at a breakpoint reads nothing, and must still
		// count as alive.
		"send_timeout": int(forever.Seconds()),
	}))

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	a.livenessLoop.Go(func() {
		// Run the query again after a lost connection, a restart or KILL QUERY.
		for life.Err() == nil {
			_, err := a.db.ExecContext(life, livenessQuery)
			if codeOf(err) != queryIDTaken {
				fail(err)
			}
			select {
			case <-life.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	err := async.Timebox(ctx, func(ctx context.Context) error {
		alive, err := a.Alive(ctx, owner)
		if err == nil && !alive {
			return errors.New("system.processes does not list it")
		}
		return async.Permanent(err)
	}, async.Options{Timeout: 30 * time.Second, Interval: time.Millisecond, Backoff: 2, MaxInterval: 100 * time.Millisecond})
	if err != nil {
		return fmt.Errorf("starting the query that shows this process alive: %w", errors.Join(err, context.Cause(ctx)))
	}
	return nil
}

func (a *admin) Alive(ctx context.Context, owner string) (bool, error) {
	var queries int
	err := a.db.QueryRowContext(ctx, "SELECT count() FROM system.processes WHERE query_id = ?", livenessID(owner)).Scan(&queries)
	return err != nil || queries > 0, err
}
