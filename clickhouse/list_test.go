//go:build engine

package clickhouse_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
)

// An old server deadlocks for good if a cleanup comes between two locks that one
// query takes on the ledger, so the server is the test's own. The script's query
// goes through the driver: starting a client each time would make that too rare.
func TestListingDoesNotDeadlockWithCleanups(t *testing.T) {
	t.Parallel()
	server := clickhouse.Start(t, clickhouse.Options{Image: image})
	clickhouse.New(t, clickhouse.Options{URL: server.URL, Schema: shop})
	ledger := ledger.DatabaseName(server.User)
	entries := quotedIn(t, "container/client.sh", "\nentries=", map[string]string{"ledger": ledger})
	list := quotedIn(t, "container/list.sh", "\nsql ", map[string]string{"ledger": ledger, "entries": entries})

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	listing, stop := context.WithCancel(ctx)
	var cleanups sync.WaitGroup
	defer cleanups.Wait()
	defer stop()
	cleanups.Go(func() {
		for listing.Err() == nil {
			if _, err := server.DB.ExecContext(ctx, "ALTER TABLE "+ledger+".entries DROP PARTITION 'gone'"); err != nil {
				t.Errorf("removing an entry: %v", err)
				return
			}
		}
	})
	for range 50 {
		if rows, err := server.Query(ctx, list); err != nil || len(rows) != 1 {
			t.Fatalf("the list is %v, %v", rows, err)
		}
	}
}

// quotedIn returns the quoted word that follows prefix in a script, with its variables replaced.
func quotedIn(t *testing.T, script, prefix string, variables map[string]string) string {
	t.Helper()
	text, err := os.ReadFile(script)
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(text), prefix+`"`)
	word, _, _ := strings.Cut(rest, `"`)
	return os.Expand(word, func(name string) string { return variables[name] })
}
