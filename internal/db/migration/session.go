package migration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// batchBytes is how much SQL is sent at once: enough to hide the round trips,
// and far below any server's packet limit.
const batchBytes = 128 << 10

// A txOwner says who began the open transaction.
type txOwner int

const (
	noTransactionOpen txOwner = iota
	ownedByUs
	ownedByScript
)

// A session runs scripts on one connection.
type session struct {
	Dialect
	db   *sql.DB
	conn *sql.Conn

	file  string
	owner txOwner
	last  statement // the last statement read from the file

	batch     []statement // statements of the open transaction that are not yet sent
	batchSize int
}

func (s *session) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close() // it fails only if the connection is gone already
		s.conn = nil
	}
}

// connect starts a session, unless one is open.
func (s *session) connect(ctx context.Context) (err error) {
	if s.conn != nil {
		return nil
	}
	if s.conn, err = s.db.Conn(ctx); err == nil && s.ForeignKeysOff {
		_, err = s.conn.ExecContext(ctx, "PRAGMA foreign_keys = OFF")
	}
	if err != nil {
		return fmt.Errorf("connecting to apply the schema: %w", fixture.Explain(ctx, err))
	}
	return nil
}

// column returns the values of a query's one column.
func (s *session) column(ctx context.Context, query string) (values []string, err error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	if values, err = sqlrows.Column(ctx, s.conn, query); err != nil {
		return nil, fixture.Explain(ctx, err)
	}
	return values, nil
}

// runGenerated runs statements that this package has generated. Errors call
// them by name, like a file.
func (s *session) runGenerated(ctx context.Context, name string, statements []string) error {
	return s.run(ctx, &script{
		file: file{name: name}, count: len(statements), dumped: &dumpedDatabase{},
		parts: []sqlscript.Script{{Syntax: s.Syntax, Text: strings.Join(statements, ";\n"), Form: sqlscript.Semicolons}},
	})
}

func (s *session) run(ctx context.Context, script *script) error {
	if script.count == 0 {
		return nil
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.file = script.name
	save, restore := script.restoration(s.Syntax)
	if save != "" {
		if _, err := s.conn.ExecContext(ctx, save); err != nil {
			return fmt.Errorf("reading the session's settings before %s: %w", script.name, fixture.Explain(ctx, err))
		}
	}
	for st, err := range script.statements(s.Syntax) {
		switch {
		case err != nil:
		case st.SwitchesTo == "":
			err = s.runStatement(ctx, script, st)
		case s.Syntax == sqlscript.Postgres:
			err = s.reconnect(ctx, script)
		}
		if err != nil {
			return err
		}
	}
	if err := s.finish(ctx, script); err != nil {
		return err
	}
	if script.endsSession {
		s.disconnect()
	} else if restore != "" {
		if _, err := s.conn.ExecContext(ctx, restore); err != nil {
			return fmt.Errorf("restoring the session's settings after %s: %w", script.name, fixture.Explain(ctx, err))
		}
	}
	return nil
}

// reconnect starts a new session, as psql's \connect does. The database stays
// the same.
func (s *session) reconnect(ctx context.Context, script *script) error {
	if err := s.finish(ctx, script); err != nil {
		return err
	}
	s.disconnect()
	return s.connect(ctx)
}

// runStatement sends a statement or adds it to the batch. First it begins or
// commits a transaction, as the script's policy requires.
func (s *session) runStatement(ctx context.Context, script *script, st statement) error {
	verb, policy := verbOf(s.Syntax, st.SQL), script.policy(s.Syntax)
	var effect effect
	if st.block {
		effect = effectOfBlock(s.Syntax, st.SQL)
	} else {
		effect = effectOf(s.Syntax, verb, st.SQL)
	}
	if s.ForeignKeysOff && script.tool.wrapsPragmas() && verb == "PRAGMA" && foreignKeysPragma.MatchString(opening(s.Syntax, st.SQL)) {
		// Run it inside the transaction, where it does nothing. Otherwise one file's
		// PRAGMA foreign_keys = ON would make a later file lose rows when it rebuilds
		// a table.
		effect = noEffect
	}
	wrapped := policy == perFile && effect != outsideTx && effect != beginsTx ||
		policy == perRowChanges && (effect == changesRows || effect == endsTx)
	if s.owner == ownedByUs && !wrapped {
		if err := s.commit(ctx, "COMMIT"); err != nil {
			return err
		}
	}
	s.last = st
	if s.owner == noTransactionOpen && wrapped {
		if err := s.begin(ctx, st); err != nil {
			return err
		}
	}
	raw := script.rawLines[st.Line] && effect == changesRows
	batched := s.batches(verb) && effect <= changesRows && !st.block && !raw && s.owner != noTransactionOpen
	if !batched || s.batchSize+len(st.SQL) > batchBytes {
		if err := s.flush(ctx, ""); err != nil {
			return err
		}
	}
	switch effect {
	case beginsTx:
		s.owner = ownedByScript
	case endsTx:
		s.owner = noTransactionOpen
	}
	if st.Copy && s.Copy == nil {
		return s.failure(ctx, st, errors.New("COPY … FROM stdin cannot be sent through database/sql: dump the rows as INSERT statements"))
	} else if st.Copy {
		return s.failure(ctx, st, s.Copy(ctx, s.conn, st.SQL, st.Rows))
	}
	if raw {
		return s.insertRaw(ctx, st)
	}
	s.batch = append(s.batch, st)
	s.batchSize += len(st.SQL)
	if batched {
		return nil
	}
	return s.flush(ctx, "")
}

// batches reports whether statements with this verb may be sent together, inside
// a transaction. Postgres parses a whole batch before it runs any of it, so none of
// the verbs may be one that changes how text is parsed, such as SET.
func (s *session) batches(verb string) bool {
	switch verb {
	case "INSERT":
		return true
	case "CREATE", "ALTER", "DROP", "COMMENT", "GRANT", "REVOKE":
		return s.batchesTransactions()
	}
	return false
}

// batchesTransactions reports whether a batch may hold DDL, and start with our BEGIN and end
// with our COMMIT. It never spans two transactions, which would both get the same now().
func (s *session) batchesTransactions() bool { return s.Syntax == sqlscript.Postgres }

// begin opens a transaction for the statement first.
func (s *session) begin(ctx context.Context, first statement) error {
	s.owner = ownedByUs
	if s.batchesTransactions() {
		first.SQL = "BEGIN"
		s.batch = append(s.batch, first)
		return nil
	}
	_, err := s.conn.ExecContext(ctx, "BEGIN")
	return s.failure(ctx, first, err)
}

// flush sends the batch, followed by commit unless that is empty.
func (s *session) flush(ctx context.Context, commit string) error {
	batch := s.batch
	s.batch, s.batchSize = s.batch[:0], 0
	var texts []string
	for _, st := range batch {
		texts = append(texts, st.SQL)
	}
	if commit != "" {
		texts = append(texts, commit)
	}
	if len(texts) == 0 {
		return nil
	}
	failed, err := s.Exec(ctx, s.conn, texts)
	switch {
	case err == nil:
		return nil
	case failed == UnknownStatement:
		return s.failureAmong(ctx, batch, err)
	case failed == len(batch):
		return fmt.Errorf("%s:%d: committing after this statement: %w", s.file, s.last.Line, fixture.Explain(ctx, err))
	}
	return s.failure(ctx, batch[failed], err)
}

// finish commits what the file left open, as its tool would. A script can also
// open a transaction without our noticing: on MySQL by turning autocommit off,
// and on SQL Server anywhere in a batch.
func (s *session) finish(ctx context.Context, script *script) error {
	switch {
	case s.Syntax == sqlscript.SQLServer && script.mayBegin:
		return s.commit(ctx, "WHILE @@TRANCOUNT > 0 COMMIT")
	case s.owner != noTransactionOpen, s.Syntax == sqlscript.MySQL:
		return s.commit(ctx, "COMMIT")
	default:
		return nil
	}
}

func (s *session) commit(ctx context.Context, commit string) error {
	if !s.batchesTransactions() {
		if err := s.flush(ctx, ""); err != nil {
			return err
		}
	}
	s.owner = noTransactionOpen
	return s.flush(ctx, commit)
}

// failure adds the file, line and statement to err. It returns nil if err is
// nil.
func (s *session) failure(ctx context.Context, st statement, err error) error {
	if err == nil {
		return nil
	}
	line := st.Line
	if s.ErrorLine != nil {
		line += max(s.ErrorLine(err, st.SQL)-1, 0)
	}
	excerpt, _, _ := strings.Cut(st.SQL, "\n")
	if excerpt = fmt.Sprintf("%.80s", excerpt); len(excerpt) < len(st.SQL) {
		excerpt += " …"
	}
	return fmt.Errorf("%s:%d: %w\nin the statement at line %d: %s%s", s.file, line, fixture.Explain(ctx, err), st.Line, excerpt, invisibleHint(s.Syntax, st.SQL))
}

// failureAmong is failure for an error that any statement of a batch may have caused.
func (s *session) failureAmong(ctx context.Context, batch []statement, err error) error {
	first, last := batch[0], batch[len(batch)-1]
	if first.Line == last.Line {
		return s.failure(ctx, last, err)
	}
	return fmt.Errorf("%s:%d: %w\nin one of the statements at lines %[2]d to %[4]d, which were sent together", s.file, first.Line, fixture.Explain(ctx, err), last.Line)
}
