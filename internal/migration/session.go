package migration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
)

// batchBytes is how much SQL is sent at once: enough to hide the round trips,
// and far below any server's packet limit.
const batchBytes = 128 << 10

// An owner is who began the open transaction.
type owner int

const (
	nobody owner = iota
	us
	theScript
)

// A session runs scripts on one connection.
type session struct {
	Dialect
	db   *sql.DB
	conn *sql.Conn

	file  string
	owner owner
	last  statement // the latest one taken from the file

	batch     []statement // INSERTs not yet sent
	batchSize int
}

func (s *session) hangUp() {
	if s.conn != nil {
		_ = s.conn.Close() // it fails only if the connection is gone already
		s.conn = nil
	}
}

func (s *session) run(ctx context.Context, script *script) (err error) {
	if script.count == 0 {
		return nil
	}
	if s.conn == nil {
		if s.conn, err = s.db.Conn(ctx); err != nil {
			return fmt.Errorf("connecting to apply %s: %w", script.name, withCause(ctx, err))
		}
	}
	s.file = script.name
	save, restore := script.restoration(s.Syntax)
	if save != "" {
		if _, err := s.conn.ExecContext(ctx, save); err != nil {
			return fmt.Errorf("reading the session's settings before %s: %w", script.name, withCause(ctx, err))
		}
	}
	policy := script.policy(s.Syntax)
	for st, err := range script.statements() {
		if err == nil {
			err = s.take(ctx, st, policy)
		}
		if err != nil {
			return err
		}
	}
	if err := s.finish(ctx, script); err != nil {
		return err
	}
	if script.endsSession {
		s.hangUp()
	} else if restore != "" {
		if _, err := s.conn.ExecContext(ctx, restore); err != nil {
			return fmt.Errorf("restoring the session's settings after %s: %w", script.name, withCause(ctx, err))
		}
	}
	return nil
}

func (s *session) take(ctx context.Context, st statement, policy policy) error {
	verb := verbOf(s.Syntax, st.SQL)
	var effect effect
	if st.block {
		effect = effectOfBlock(s.Syntax, st.SQL)
	} else {
		effect = effectOf(s.Syntax, verb, st.SQL)
	}
	wrapped := policy == perFile && effect != standsAlone && effect != begins ||
		policy == perRun && (effect == changesRows || effect == ends)
	if s.owner == us && !wrapped {
		if err := s.commit(ctx, "COMMIT"); err != nil {
			return err
		}
	}
	s.last = st
	if s.owner == nobody && wrapped {
		if _, err := s.conn.ExecContext(ctx, "BEGIN"); err != nil {
			return s.failure(ctx, st, err)
		}
		s.owner = us
	}
	batched := verb == "INSERT" && !st.block && s.owner != nobody
	if !batched || s.batchSize+len(st.SQL) > batchBytes {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	switch effect {
	case begins:
		s.owner = theScript
	case ends:
		s.owner = nobody
	}
	if st.Copy {
		return s.failure(ctx, st, s.Copy(ctx, s.conn, st.SQL, st.Rows))
	}
	s.batch = append(s.batch, st)
	s.batchSize += len(st.SQL)
	if batched {
		return nil
	}
	return s.flush(ctx)
}

func (s *session) flush(ctx context.Context) error {
	if len(s.batch) == 0 {
		return nil
	}
	batch := s.batch
	s.batch, s.batchSize = s.batch[:0], 0
	texts := make([]string, len(batch))
	for i, st := range batch {
		texts[i] = st.SQL
	}
	failed, err := s.Exec(ctx, s.conn, texts)
	return s.failure(ctx, batch[failed], err)
}

// finish commits what the file left open, as its tool would. A script can open
// a transaction unseen on MySQL, by turning autocommit off, and on SQL Server,
// anywhere in a batch.
func (s *session) finish(ctx context.Context, script *script) error {
	switch {
	case s.Syntax == sqlscript.SQLServer && script.mayBegin:
		return s.commit(ctx, "WHILE @@TRANCOUNT > 0 COMMIT")
	case s.owner != nobody, s.Syntax == sqlscript.MySQL:
		return s.commit(ctx, "COMMIT")
	default:
		return nil
	}
}

func (s *session) commit(ctx context.Context, commit string) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	s.owner = nobody
	if _, err := s.conn.ExecContext(ctx, commit); err != nil {
		return fmt.Errorf("%s:%d: committing after this statement: %w", s.file, s.last.Line, withCause(ctx, err))
	}
	return nil
}

// failure says where err happened. It is nil if err is.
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
	return fmt.Errorf("%s:%d: %w\nin the statement at line %d: %s", s.file, line, withCause(ctx, err), st.Line, excerpt)
}

// withCause adds why ctx ended, which a driver does not say.
func withCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}
