package second

import (
	"context"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/integration/schema/testdata/packages/shared"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func migrate(ctx context.Context, h *database.Handle) error { return shared.Mark(ctx, h, "second") }

type model struct{}

func (model) String() string { return "second" }

func TestReport(t *testing.T) {
	shared.Report(t, "second", schema.Migrator("own", shared.Files, migrate), schema.Migrator("generic", shared.Files, shared.MarkModel[model]))
}
