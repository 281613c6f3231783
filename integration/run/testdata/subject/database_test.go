//go:build engine

package subject

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/postgres"
)

func init() {
	addDatabase = func(t testing.TB, report map[string]string) {
		db := postgres.New(t, postgres.Options{})
		// An open transaction must not hold up the drop.
		if _, err := db.DB.BeginTx(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		report["Server"], report["Database"] = db.ContainerID, db.Name
	}
}
