// Package shared has the schemas that the packages beside it use.
package shared

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// Server is a label's value, which gives these tests a server of their own.
var Server = os.Getenv("SERVER")

// Mark makes a table that shows who applied the schema, and a random value.
func Mark(ctx context.Context, h *database.Handle, who string) error {
	_, err := h.DB.ExecContext(ctx, "CREATE TABLE mark AS SELECT '"+who+"' AS who, random() AS value")
	return err
}

// Registered stands for a migration tool's list of Go migrations.
var Registered = "shared"

func mark(ctx context.Context, h *database.Handle) error { return Mark(ctx, h, Registered) }

// Files stands for a migrations folder that is the same in every package.
var Files = fstest.MapFS{"1.sql": {}}

// Function is the same Migrator in every package.
var Function = schema.Migrator("function", Files, mark)

// markFolder stands for a function that reads the files of the package under test.
func markFolder(ctx context.Context, h *database.Handle) error {
	folder, err := os.Getwd()
	return errors.Join(err, Mark(ctx, h, filepath.Base(folder)))
}

var relative = schema.Migrator("relative", nil, markFolder)

func holding(key, who string) schema.Schema {
	return schema.Migrator(key, Files, func(ctx context.Context, h *database.Handle) error { return Mark(ctx, h, who) })
}

var withRole = schema.Migrator("role", Files, func(ctx context.Context, h *database.Handle) error {
	if _, err := h.DB.ExecContext(ctx, "CREATE ROLE app"); err != nil {
		return err
	}
	return mark(ctx, h)
})

var closureVariable = holding("variable", "shared")

// MarkModel stands for a function that migrates the model T.
func MarkModel[T fmt.Stringer](ctx context.Context, h *database.Handle) error {
	var model T
	return Mark(ctx, h, model.String())
}

// The packages together must stay under a server's limit of 16 templates, or it evicts some.

// Report prints the mark that the calling package gets from each schema. own is a
// Migrator with that package's own code, and generic is MarkModel with its own model.
func Report(t *testing.T, name string, own, generic schema.Schema) {
	for what, s := range map[string]schema.Schema{
		"function": Function,
		"variable": closureVariable,
		"role":     schema.Steps(withRole, schema.SQL("SELECT '"+name+"'")),
		"cached":   schema.CachedMigrator("cached", nil, mark),
		"edited":   schema.CachedMigrator("cached", fstest.MapFS{"model.go": {Data: []byte(os.Getenv("EDIT"))}}, mark),
		"relative": relative,
		"timed":    schema.SQL("CREATE TABLE mark (who text, value text); INSERT INTO mark VALUES ('seed', extract(epoch FROM now()))"),
		"own":      own,
		"generic":  generic,
	} {
		ReportOne(t, what, name, s)
	}
	t.Run("subtest", func(t *testing.T) { ReportOne(t, "subtest", name, holding("subtest", name)) })
}

// ReportOne prints the mark of one schema.
func ReportOne(t *testing.T, what, name string, s schema.Schema) {
	h := postgres.New(t, postgres.Options{Schema: s, Labels: map[string]string{os.Getenv("LABEL"): Server}})
	var who, value string
	if err := h.DB.QueryRow("SELECT who, value FROM mark").Scan(&who, &value); err != nil {
		t.Fatal(err)
	}
	fmt.Println("mark", what, name, who, value, h.ContainerID)
}
