package lease

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// ErrNoClone says that a copy of a database would differ from the original in
// a way that a test could notice.
//
// When [Cloner.Clone] returns it, the schema is applied to each test's database.
// When [Admin.Create] returns it, the original is what the image's init scripts
// made, and each test gets a dedicated server.
var ErrNoClone = errors.New("a copy would differ from the original")

// unclonable holds, by name, the [ErrNoClone] of each template that has given one.
var unclonable sync.Map

// takeOrMigrate hands out a clone, or applies the schema again if there can be none.
func (st *stock) takeOrMigrate(ctx context.Context, t testing.TB, plan *migration.Plan) (*loan, error) {
	known, ok := unclonable.Load(st.template.Name)
	if !ok {
		l, err := st.take(ctx)
		if !errors.Is(err, ErrNoClone) {
			return l, err
		}
		known, _ = unclonable.LoadOrStore(st.template.Name, err)
	}
	cause := known.(error)
	if serverState(st.template.Note) != st.baseline {
		// The schema has made roles, and cannot make them twice. The test gets a dedicated server.
		return nil, final{cause}
	}
	return st.leaseMigrated(ctx, t, plan, " ("+cause.Error()+")")
}
