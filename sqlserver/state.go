package sqlserver

import (
	"context"
	"database/sql"
	_ "embed"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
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
