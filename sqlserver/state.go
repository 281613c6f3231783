package sqlserver

import (
	"context"
	"database/sql"
	_ "embed"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

//go:embed tsql/state.sql
var stateSQL string

func (a *admin) ServerState(ctx context.Context) (state []string, err error) {
	const hexDigit = "[0-9a-f]"
	prefix := strings.ReplaceAll(ledger.NamePrefix, "_", "[_]")
	err = retry(ctx, func(ctx context.Context) error {
		state, err = sqlrows.Column(ctx, a.db, stateSQL,
			sql.Named("ours", prefix+strings.Repeat(hexDigit, 16)), sql.Named("ledgers", prefix+"ledger[_]"+strings.Repeat(hexDigit, 8)))
		return err
	})
	return state, err
}

// Create refuses if the image came with a database, or its setup scripts made
// one. Tests would share that, so each needs a server of its own.
func (c cloner) Create(ctx context.Context, name string) error {
	state, err := c.ServerState(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(state, func(item string) bool { return strings.HasPrefix(item, "database ") }) {
		return lease.ErrNoClone
	}
	return c.admin.Create(ctx, name)
}
