package store_test

import (
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"

	"example.com/shop/store"
)

var options = postgres.Options{Schema: schema.Files(os.DirFS("../migrations"))}

func TestEveryTestPlacesTheFirstOrder(t *testing.T) {
	t.Parallel()
	for _, item := range []string{"tea", "coffee", "cocoa", "mate"} {
		t.Run(item, func(t *testing.T) {
			t.Parallel()
			db := postgres.New(t, options)
			if id, err := store.Add(t.Context(), db.DB, item, 250); id != 1 || err != nil {
				t.Errorf("Add = %d, %v; want order 1", id, err)
			}
		})
	}
}

func TestAFreeOrderIsRefused(t *testing.T) {
	t.Parallel()
	db := postgres.New(t, options)
	if _, err := store.Add(t.Context(), db.DB, "tea", 0); err == nil || !strings.Contains(err.Error(), "nothing is free") {
		t.Errorf("Add = %v; want the trigger's error", err)
	}
}
