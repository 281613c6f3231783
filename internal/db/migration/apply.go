package migration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// Dialect is what applying a schema needs to know about a database. Only Syntax
// is required.
type Dialect struct {
	Syntax sqlscript.Syntax

	// Open returns the pool that scripts run on, which Apply closes. The default
	// is a new one from the handle's own driver.
	Open func(*database.Handle) (*sql.DB, error)

	// Exec runs statements in order. If one fails, it returns its index. It is
	// given several only inside a transaction, and may send them at once. They are
	// then all INSERTs, except on Postgres, where they can also be DDL and the
	// transaction's BEGIN and COMMIT. If it cannot tell which of several failed,
	// it returns [UnknownStatement]. The default is [ExecEach].
	Exec func(ctx context.Context, conn *sql.Conn, statements []string) (failed int, err error)

	// Copy runs COPY … FROM stdin. Postgres needs it.
	Copy func(ctx context.Context, conn *sql.Conn, statement, rows string) error

	// ErrorLine returns the line of statement, from 1, that a server's error
	// points at, or 0. The rows of a COPY count as further lines of the statement.
	ErrorLine func(err error, statement string) int

	// ForeignKeysOff runs migrations on SQLite with foreign keys off, as SQLite's
	// shell and the migration tools do. If they were on, dropping a table in order
	// to rebuild it would delete the rows that refer to it.
	ForeignKeysOff bool
}

// UnknownStatement stands for the index of a failed statement that is not known.
const UnknownStatement = -1

// ExecEach is a [Dialect.Exec] that sends one statement at a time.
func ExecEach(ctx context.Context, conn *sql.Conn, statements []string) (failed int, err error) {
	for i, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return i, err
		}
	}
	return 0, nil
}

// Statement is a statement of a schema, with its File, Line and SQL.
// [sqlscript.Words] gives its keywords.
type Statement struct {
	File string
	sqlscript.Statement
}

// Statements yields the SQL that Apply would send, in order, and ends at the
// first error. It splits statement blocks into their statements, and leaves out
// version tables and steps that are code. It parses every file, so cache what
// you learn from it by the plan's Key.
func (p *Plan) Statements(syntax sqlscript.Syntax) iter.Seq2[Statement, error] {
	return func(yield func(Statement, error) bool) {
		steps, err := p.scripts(syntax, standInName)
		if err != nil {
			yield(Statement{}, err)
			return
		}
		for _, s := range slices.Concat(steps...) {
			for st, err := range s.split(syntax) {
				if st.SwitchesTo == "" && !yield(Statement{s.name, st.Statement}, err) {
					return
				}
			}
		}
	}
}

// scripts returns the scripts of each step, for the database named target.
func (p *Plan) scripts(syntax sqlscript.Syntax, target string) ([][]script, error) {
	dumped := &dumpedDatabase{target: target, created: map[string]bool{}}
	steps := make([][]script, len(p.steps))
	for i, s := range p.steps {
		var err error
		if steps[i], err = s.scripts(syntax, dumped); err != nil {
			return nil, err
		}
	}
	return steps, nil
}

// Apply applies the plan to h. It never uses h.DB: each step gets a new pool,
// which is closed before Apply returns. After an error the database is half
// made, and the caller must discard it.
func (p *Plan) Apply(ctx context.Context, h *database.Handle, d Dialect) error {
	return p.ApplyAfter(ctx, nil, h, d)
}

// ApplyAfter is like Apply for a database that already has prefix, which is one of
// [Plan.Prefixes] or nil. It returns [ErrCannotResume] if it finds that the result
// could differ from Apply's.
func (p *Plan) ApplyAfter(ctx context.Context, prefix *Plan, h *database.Handle, d Dialect) error {
	scripts, err := p.scripts(d.Syntax, h.Name)
	if err != nil {
		return err
	}
	if d.Exec == nil {
		d.Exec = ExecEach
	}
	if d.Open == nil {
		d.Open = func(h *database.Handle) (*sql.DB, error) { return h.Fork().DB, nil }
	}
	for i, s := range p.steps {
		started := prefix != nil && i < len(prefix.steps)
		switch {
		case started && prefix.steps[i].key == s.key:
		case started:
			err = s.runScripts(ctx, h, d, scripts[i], len(prefix.steps[i].files))
		case s.code != nil:
			err = s.runCode(ctx, h)
		default:
			err = s.runScripts(ctx, h, d, scripts[i], 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s step) runCode(ctx context.Context, h *database.Handle) (err error) {
	fork := h.Fork()
	// Deferred, because the user's code may panic or call t.Fatal.
	defer func() { err = errors.Join(err, fork.Cleanup(ctx)) }()
	if err := s.code(ctx, fork); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

// runScripts runs a step's files in one session, as migration tools do. The
// database already has the first done of them.
func (s step) runScripts(ctx context.Context, h *database.Handle, d Dialect, scripts []script, done int) (err error) {
	db, err := d.Open(h)
	if err != nil {
		return fmt.Errorf("connecting to apply the schema: %w", err)
	}
	db.SetMaxIdleConns(0) // so that closing a Conn ends its session
	// Foreign keys stay on for Prisma, which turns them on itself. They also stay
	// on for a schema.SQL, which usually holds seed rows that should be checked,
	// unless it drops a table.
	d.ForeignKeysOff = d.ForeignKeysOff && s.tool != prismaTool && (s.isFolder || scripts[0].dropsTable)
	session := &session{Dialect: d, db: db}
	defer func() {
		session.disconnect()
		err = errors.Join(err, db.Close())
	}()
	versions, err := newVersionWriter(ctx, session, s, scripts, done)
	if err != nil {
		return err
	}
	if err := session.replaySettings(ctx, scripts[:done], h.User); err != nil {
		return err
	}
	for i := done; i < len(scripts); i++ {
		if err := versions.before(ctx, &scripts[i]); err != nil {
			return err
		}
		if err := session.run(ctx, &scripts[i]); err != nil {
			return withHint(err, s.files[:i+1])
		}
		versions.applied(&scripts[i])
	}
	return versions.finish(ctx)
}
