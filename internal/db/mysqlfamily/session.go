package mysqlfamily

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// The servers' error numbers that this package acts on.
const (
	errDatabaseExists     = 1007
	errNoSuchDatabase     = 1049
	errNoSuchThread       = 1094
	errNoSuchGrant        = 1141
	errNoSuchTable        = 1146
	errNoSuchTableGrant   = 1147
	errUnknownVariable    = 1193
	errLockWaitTimeout    = 1205
	errDeadlock           = 1213
	errNotPrepared        = 1243
	errAccountExists      = 1396
	errNoSuchRoutineGrant = 1403
	errTablespaceExists   = 1813
	errReadOnlyDatabase   = 3989
	errSequenceExhausted  = 4084
)

// isServerError reports whether err is an error that the server sent. If
// numbers are given, it must have one of them.
func isServerError(err error, numbers ...uint16) bool {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (len(numbers) == 0 || slices.Contains(numbers, answer.Number))
}

// adminMode lets a copy hold whatever its template holds, such as an id of 0.
const adminMode = "'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'"

// adminSettings is the state that every statement of this package assumes,
// whatever the server's defaults. Results are not converted, so that
// definitions and rows arrive as they are stored.
const adminSettings = "SET NAMES utf8mb4; SET character_set_results = binary, sql_mode = " + adminMode + `,
 time_zone = '+00:00', autocommit = 1, foreign_key_checks = 0, sql_quote_show_create = 1, sql_safe_updates = 0,
 sql_select_limit = 18446744073709551615, lock_wait_timeout = 10, innodb_lock_wait_timeout = 10
 /*!80003 , information_schema_stats_expiry = 0, timestamp = DEFAULT */
 /*M!100500 , check_constraint_checks = 0 */ /*M!101100 , system_versioning_insert_history = 1 */`

// A session is one administrator's connection, in the state of adminSettings.
// It takes several statements in one round trip.
type session struct{ conn *sql.Conn }

// withSession calls use with a connection of pool. If use fails, the connection
// is discarded, because it may still be in a transaction or have other
// settings.
func withSession(ctx context.Context, pool *sql.DB, use func(session) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = use(session{conn}); err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	return err
}

// within runs use with name as the current database.
func (s session) within(ctx context.Context, name string, use func() error) error {
	if err := s.exec(ctx, "USE "+ident(name)); err != nil {
		return err
	}
	if err := use(); err != nil {
		return err
	}
	// Leave the database, or an eviction would take this session for a test's.
	return s.exec(ctx, "USE information_schema", adminSettings)
}

func (s session) exec(ctx context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	_, err := s.conn.ExecContext(ctx, strings.Join(statements, ";\n"))
	return err
}

// execNoWait runs statements, each of which waits at most a second for a lock.
func (s session) execNoWait(ctx context.Context, statements ...string) error {
	err := s.exec(ctx, slices.Concat([]string{"SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1"}, statements, []string{adminSettings})...)
	if err == nil {
		return nil
	}
	// The server skipped the statements after the one that failed.
	if resetErr := s.exec(ctx, adminSettings); resetErr != nil {
		return resetErr
	}
	return err
}

// lock takes a named lock, which lasts until it is released or the session ends.
func (s session) lock(ctx context.Context, name string) error {
	rows, err := s.query(ctx, "SELECT GET_LOCK("+literal(name)+", 60)")
	if err == nil && rows[0][0] != "1" {
		return fmt.Errorf("another session has held the lock %s for a minute", name)
	}
	return err
}

// scan calls visit for each row of each result, numbered from 0. The row
// is valid until visit returns.
func (s session) scan(ctx context.Context, statements []string, visit func(result int, row []sql.RawBytes)) error {
	rows, err := s.conn.QueryContext(ctx, strings.Join(statements, ";\n"))
	if err != nil {
		return err
	}
	defer rows.Close()
	for result := 0; ; result++ {
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		row := make([]sql.RawBytes, len(columns))
		targets := make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		for rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return err
			}
			visit(result, row)
		}
		if !rows.NextResultSet() {
			return errors.Join(rows.Err(), rows.Close())
		}
	}
}

// queries returns the rows of each statement that has a result, in order. NULL reads as "".
func (s session) queries(ctx context.Context, statements ...string) ([][][]string, error) {
	if len(statements) == 0 {
		return nil, nil
	}
	results := make([][][]string, len(statements))
	err := s.scan(ctx, statements, func(result int, raw []sql.RawBytes) {
		row := make([]string, len(raw))
		for i, value := range raw {
			row[i] = string(value)
		}
		results[result] = append(results[result], row)
	})
	return results, err
}

func (s session) query(ctx context.Context, statement string) ([][]string, error) {
	results, err := s.queries(ctx, statement)
	return results[0], err
}

// ident quotes a name, or the parts of a qualified one.
func ident(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = "`" + strings.ReplaceAll(part, "`", "``") + "`"
	}
	return strings.Join(quoted, ".")
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)

// literal quotes text as SHOW CREATE does. The session must have adminMode, in
// which a backslash escapes.
func literal(text string) string { return "'" + literalEscapes.Replace(text) + "'" }
