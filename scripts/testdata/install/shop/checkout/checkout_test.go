package checkout_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/httpserver"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/proxy"
	"github.com/zukhruf-testing/zukhruf/schema"

	"example.com/shop/checkout"
	"example.com/shop/migrations"
)

var options = postgres.Options{Schema: schema.Files(migrations.Files)}

func TestAnOrderHasTheCataloguesPrice(t *testing.T) {
	t.Parallel()
	db := postgres.New(t, options)
	catalogue := docker.Default(t).Serve(t, docker.Options{
		Image:   "busybox",
		Command: []string{"httpd", "-f", "-h", "/prices"},
		Files:   []docker.File{{Target: "/prices/tea", Content: []byte("250")}},
		Port:    80,
		Ready:   docker.ReadyHTTP("/tea"),
	})
	if _, err := checkout.Buy(t.Context(), db.DB, "http://"+catalogue.Addr(), "tea"); err != nil {
		t.Fatal(err)
	}
	var cents int
	if err := db.DB.QueryRowContext(t.Context(), "SELECT cents FROM orders").Scan(&cents); cents != 250 {
		t.Errorf("cents = %d, %v; want 250", cents, err)
	}
}

func TestCheckoutRecoversFromADatabaseOutage(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	catalogue := httpserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, "250")
	}))
	db := postgres.New(t, options)
	link := proxy.Start(t, db.Addr())
	flaky := db.Via(link.Addr())
	buy := func(ctx context.Context) error {
		_, err := checkout.Buy(ctx, flaky.DB, catalogue.Origin, "tea")
		return err
	}

	if err := errors.Join(buy(ctx), link.Refuse(ctx), link.Reset(ctx)); err != nil {
		t.Fatal(err)
	}
	if buy(ctx) == nil {
		t.Error("an order was placed during the outage")
	}
	if err := errors.Join(link.Heal(ctx), async.Timebox(ctx, buy, async.Options{})); err != nil {
		t.Fatal(err)
	}
	var orders int
	if err := db.DB.QueryRowContext(ctx, "SELECT count(*) FROM orders").Scan(&orders); orders != 2 {
		t.Errorf("orders = %d, %v; want 2", orders, err)
	}
}
