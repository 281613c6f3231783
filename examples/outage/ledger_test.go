//go:build engine || supervised

package outage_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/examples/outage"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/proxy"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var migrations = schema.SQL("CREATE TABLE payments (id text PRIMARY KEY, cents integer NOT NULL)")

var outages = map[string]func(context.Context, *proxy.Proxy) error{
	"the server is down": func(ctx context.Context, link *proxy.Proxy) error {
		return errors.Join(link.Refuse(ctx), link.Reset(ctx))
	},
	"the server is frozen": func(ctx context.Context, link *proxy.Proxy) error {
		return link.Stall(ctx, proxy.Both)
	},
	"replies are cut short": func(ctx context.Context, link *proxy.Proxy) error {
		return link.CutAfter(ctx, proxy.Downstream, 3)
	},
}

func TestAPaymentIsRecordedOnceDespiteAnOutage(t *testing.T) {
	t.Parallel()
	for name, begin := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			db := postgres.New(t, postgres.Options{Schema: migrations})
			link := proxy.Start(t, db.Addr())

			ledger := &outage.Ledger{DB: db.Via(link.Addr()).DB, Timeout: 500 * time.Millisecond, OnRetry: func(error) {}}
			must(t, ledger.Record(ctx, "before", 100))

			must(t, begin(ctx, link))
			retries := 0
			ledger.OnRetry = func(err error) {
				t.Log("retrying after:", err)
				must(t, db.DB.PingContext(ctx)) // the server is up for everyone else
				if retries++; retries == 2 {
					must(t, link.Heal(ctx))
				}
			}
			must(t, ledger.Record(ctx, "during", 20))

			var total int
			must(t, db.DB.QueryRowContext(ctx, "SELECT sum(cents) FROM payments").Scan(&total))
			if total != 120 || retries < 2 {
				t.Errorf("the ledger holds %d cents after %d retries, want 120 after at least 2", total, retries)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
