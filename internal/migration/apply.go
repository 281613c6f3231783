package migration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
)

// Dialect is what applying a schema needs to know about a database. Only Syntax
// is required.
type Dialect struct {
	Syntax sqlscript.Syntax

	// Open returns the pool that scripts run on, which Apply closes. The default
	// is a new one from the handle's own driver.
	Open func(*database.Handle) (*sql.DB, error)

	// ErrorLine returns the line of statement, from 1, that a server's error
	// points at, or 0.
	ErrorLine func(err error, statement string) int
}

// Statement is a statement of a schema, with its File, Line and SQL.
type Statement struct {
	File string
	sqlscript.Statement
}

// Statements yields the SQL that Apply would send, in order, and ends at the
// first error. It leaves out steps that are code. It parses every file, so keep
// what you learn from it under the plan's Key.
func (p *Plan) Statements(syntax sqlscript.Syntax) iter.Seq2[Statement, error] {
	return func(yield func(Statement, error) bool) {
		for _, s := range p.steps {
			for _, f := range s.files {
				for text := range strings.SplitSeq(f.content, ";\n") {
					if text = strings.TrimSpace(text); text != "" && !yield(Statement{f.name, sqlscript.Statement{Line: 1, SQL: text}}, nil) {
						return
					}
				}
			}
		}
	}
}

// Apply applies the plan to h, which package handle made. It never uses h.DB:
// each step gets a new pool, closed before Apply returns. After an error the
// database is half made, and the caller discards it.
func (p *Plan) Apply(ctx context.Context, h *database.Handle, d Dialect) error {
	for _, s := range p.steps {
		fork := handle.Fork(h)
		var err error
		if s.code != nil {
			if err = s.code(ctx, fork); err != nil {
				err = fmt.Errorf("%s: %w", s.name, err)
			}
		}
		for st := range newPlan(s).Statements(d.Syntax) {
			if _, err = fork.DB.ExecContext(ctx, st.SQL); err != nil {
				err = fmt.Errorf("%s: %w", st.File, err)
				break
			}
		}
		if err = errors.Join(err, handle.Close(fork)); err != nil {
			return err
		}
	}
	return nil
}
