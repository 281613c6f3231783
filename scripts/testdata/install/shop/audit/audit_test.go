package audit_test

import (
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var migrations = schema.Files(os.DirFS("migrations"))

func TestEveryTestsEventFollowsTheSeed(t *testing.T) {
	t.Parallel()
	for _, what := range []string{"paid", "shipped", "returned"} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			db := mysql.New(t, mysql.Options{Schema: migrations})
			result, err := db.DB.ExecContext(t.Context(), "INSERT INTO events (what) VALUES (?)", what)
			if err != nil {
				t.Fatal(err)
			}
			if id, err := result.LastInsertId(); id != 2 || err != nil {
				t.Errorf("LastInsertId = %d, %v; want 2", id, err)
			}
		})
	}
}
