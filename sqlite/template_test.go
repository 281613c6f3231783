package sqlite

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestTheLeastRecentlyUsedTemplatesAreEvicted(t *testing.T) {
	t.Parallel()
	const size = 2 * 4096 // the schema's page and the table's
	for name, c := range map[string]*cache{
		"by count": {maxCount: 2, maxBytes: 100 * size},
		"by size":  {maxCount: 100, maxBytes: 2 * size},
	} {
		var built []int
		schemas := make([]schema.Schema, 3)
		for i := range schemas {
			schemas[i] = schema.Func(func(ctx context.Context, h *database.Handle) error {
				built = append(built, i)
				_, err := h.DB.ExecContext(ctx, "CREATE TABLE t (a)")
				return err
			})
		}
		for _, i := range []int{0, 1, 0, 2, 0, 1} {
			if _, err := c.get(t.Context(), schemas[i], nil, false); err != nil {
				t.Fatal(err)
			}
		}
		if want := []int{0, 1, 2, 1}; !slices.Equal(built, want) {
			t.Errorf("%s: built %v, want %v", name, built, want)
		}
	}
}

func TestATestThatWaitsForATemplateLeavesAtItsOwnDeadline(t *testing.T) {
	t.Parallel()
	c := &cache{maxCount: 2, maxBytes: 1 << 20}
	gaveUp := errors.New("the waiting test gave up")
	var slow schema.Schema
	slow = schema.Func(func(ctx context.Context, _ *database.Handle) error {
		ctx, cancel := context.WithTimeoutCause(ctx, time.Millisecond, gaveUp)
		defer cancel()
		if _, err := c.get(ctx, slow, nil, false); !errors.Is(err, gaveUp) {
			t.Errorf("while the template was being built, another test got %v", err)
		}
		return nil
	})
	if _, err := c.get(t.Context(), slow, nil, false); err != nil {
		t.Fatal(err)
	}
}
