package sqlserver

import (
	"context"
	"database/sql"
	_ "embed"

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

// A cloner is the admin of a server in our own container. Its templates are
// backups, so no session can change one or hold up a clone.
type cloner struct{ *admin }

func (c cloner) Optional() sqldb.Optional { return sqldb.Optional{Seal: c.Seal, Clone: c.Clone} }

func (c cloner) Seal(ctx context.Context, template string) (bytes int64, err error) {
	name := sql.Named("name", template)
	if err := exec(ctx, c.db, sealSQL, name); err != nil {
		return 0, err
	}
	err = c.db.QueryRowContext(ctx, "SELECT SUM(CAST(size AS bigint)) * 8192 FROM sys.master_files WHERE database_id = DB_ID(@name)", name).Scan(&bytes)
	return bytes, err
}

func (c cloner) Clone(ctx context.Context, template, name string) error {
	return exec(ctx, c.db, cloneSQL, sql.Named("template", template), sql.Named("name", name))
}

func (c cloner) Drop(ctx context.Context, name string) error {
	if err := c.admin.Drop(ctx, name); err != nil {
		return err
	}
	return exec(ctx, c.db, unsealSQL, sql.Named("name", name))
}
