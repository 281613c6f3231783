// Package viapgx is the part of applying a schema to Postgres that needs pgx.
package viapgx

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// Dialect applies a schema to a handle whose pools come from pgx's stdlib package.
var Dialect = migration.Dialect{Syntax: sqlscript.Postgres, Exec: exec, Copy: copyFrom, ErrorLine: errorLine}

func raw(conn *sql.Conn, use func(*pgconn.PgConn) error) error {
	return conn.Raw(func(driverConn any) error {
		c, ok := driverConn.(interface{ Conn() *pgx.Conn })
		if !ok {
			return fmt.Errorf("the connection is a %T, and not one of pgx", driverConn)
		}
		return explain(use(c.Conn().PgConn()))
	})
}

// explain adds what psql would print beside the server's message.
func explain(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, note := range [][2]string{{"DETAIL", server.Detail}, {"HINT", server.Hint}, {"CONTEXT", server.Where}} {
			if note[1] != "" {
				err = fmt.Errorf("%w\n%s: %.1000s", err, note[0], note[1])
			}
		}
	}
	return err
}

const separator = ";"

func exec(ctx context.Context, conn *sql.Conn, statements []string) (failed int, err error) {
	done := 0
	err = raw(conn, func(c *pgconn.PgConn) error {
		results := c.Exec(ctx, strings.Join(statements, separator))
		for results.NextResult() {
			if _, err := results.ResultReader().Close(); err == nil {
				done++
			}
		}
		return results.Close()
	})
	if err == nil || len(statements) == 1 {
		return 0, err
	}
	return findFailed(statements, done, err), err
}

const invalidByteSequence = "22021"

// findFailed returns the index of the statement that caused err, after done results.
// It makes the error's position count from the start of that statement.
func findFailed(statements []string, done int, err error) int {
	server, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		// The server holds its results back until the end, so their count says nothing.
		return migration.UnknownStatement
	case server.Code == invalidByteSequence && done == 0:
		// The server checks the encoding of the whole text first.
		return max(slices.IndexFunc(statements, func(s string) bool { return !utf8.ValidString(s) }), 0)
	case server.Position > 0:
		// It also parses all the statements before it runs the first. The position counts
		// characters from the start of the first statement.
		for done = 0; done < len(statements)-1; done++ {
			length := int32(utf8.RuneCountInString(statements[done]) + len(separator))
			if server.Position <= length {
				break
			}
			server.Position -= length
		}
	}
	return min(done, len(statements)-1)
}

func copyFrom(ctx context.Context, conn *sql.Conn, statement, rows string) error {
	return raw(conn, func(c *pgconn.PgConn) error {
		_, err := c.CopyFrom(ctx, strings.NewReader(rows), statement)
		return err
	})
}

var copyRow = regexp.MustCompile(`(?m)^COPY .*?, line (\d+)`)

func errorLine(err error, statement string) int {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return 0
	}
	if m := copyRow.FindStringSubmatch(server.Where); m != nil && strings.Contains(strings.ToUpper(statement), "STDIN") {
		row, _ := strconv.Atoi(m[1])
		return strings.Count(statement, "\n") + 1 + row
	}
	line, position := 1, int32(1)
	for _, r := range statement {
		if position >= server.Position {
			break
		}
		if position++; r == '\n' {
			line++
		}
	}
	return line
}
