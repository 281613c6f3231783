package sqlserver

import (
	"context"
	"database/sql"
	_ "embed"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

var (
	//go:embed tsql/seal.sql
	sealSQL string
	//go:embed tsql/unseal.sql
	unsealSQL string
	//go:embed tsql/clone.sql
	cloneSQL string
)

// templateAdmin is the admin of a shared server, which has templates. A
// template is a backup file, so no session can change it or block a clone.
type templateAdmin struct{ *admin }

func (a templateAdmin) Optional() sqldb.Optional { return sqldb.Optional{Seal: a.Seal, Clone: a.Clone} }

func (a templateAdmin) Seal(ctx context.Context, template string) (bytes int64, err error) {
	name := sql.Named("name", template)
	if err := exec(ctx, a.db, sealSQL, name); err != nil {
		return 0, err
	}
	err = a.db.QueryRowContext(ctx, "SELECT SUM(CAST(size AS bigint)) * 8192 FROM sys.master_files WHERE database_id = DB_ID(@name)", name).Scan(&bytes)
	return bytes, err
}

func (a templateAdmin) Clone(ctx context.Context, template, name string) error {
	return exec(ctx, a.db, cloneSQL, sql.Named("template", template), sql.Named("name", name))
}

func (a templateAdmin) Drop(ctx context.Context, name string) error {
	if err := a.admin.Drop(ctx, name); err != nil {
		return err
	}
	return exec(ctx, a.db, unsealSQL, sql.Named("name", name))
}

// Create returns ErrNoClone if the image came with a database, or its setup
// scripts made one. Tests would share that database, so each needs a dedicated
// server.
func (a templateAdmin) Create(ctx context.Context, name string) error {
	state, err := a.ServerState(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(state, func(item string) bool { return strings.HasPrefix(item, "database ") }) {
		return lease.ErrNoClone
	}
	return a.admin.Create(ctx, name)
}
