package postgres

import (
	"context"
)

func (a *admin) Seal(ctx context.Context, template string) (bytes int64, err error) {
	if !a.server.Existing {
		if err := a.compact(ctx, template); err != nil {
			return 0, err
		}
	}
	if err := a.shut(ctx, template); err != nil {
		return 0, err
	}
	if err := a.vacate(ctx, template); err != nil {
		return 0, err
	}
	err = a.db.QueryRowContext(ctx, "SELECT pg_database_size($1::name)", template).Scan(&bytes)
	return bytes, err
}

// compact makes a template quick to copy and its clones quick to use. It leaves
// the schema's own tables alone, whose statistics decide query plans.
func (a *admin) compact(ctx context.Context, template string) error {
	// A transaction that the schema's code left open may have read a catalog, and
	// would hold up the rewrite for good. Seal reports a session that will not go.
	_ = a.vacate(ctx, template)
	conn, err := dial(ctx, a.server, template)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var catalogs string
	if _, err := conn.Exec(ctx, writable); err != nil {
		return err
	}
	if err := conn.QueryRow(ctx, catalogsToCompact).Scan(&catalogs); err != nil {
		return err
	}
	// A rewrite freezes rows, so that reading them dirties no page, and leaves no
	// free-space or visibility map to copy.
	if _, err := conn.Exec(ctx, "VACUUM FULL "+catalogs); err != nil {
		return err
	}
	// The next session writes the file from which later ones load their caches.
	warm, err := dial(ctx, a.server, template)
	if err != nil {
		return err
	}
	return warm.Close(ctx)
}

const catalogsToCompact = `SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
WHERE relkind = 'r' AND oid < 16384 AND NOT relisshared AND pg_relation_size(oid) > 0`
