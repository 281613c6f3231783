// Package viamysql is the part of applying a schema to MySQL or MariaDB that
// needs their driver.
package viamysql

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// Dialect applies a schema to a handle whose DSN is go-sql-driver/mysql's. The
// DSN need not allow multiple statements.
var Dialect = migration.Dialect{Syntax: sqlscript.MySQL, Open: open, Exec: exec, ErrorLine: errorLine}

// databaseCollation is the collation that strings and variables get in a script.
// The driver's own, utf8mb4_general_ci, cannot be compared with the columns of
// a database that has another.
const databaseCollation = "IF(@@character_set_database = 'utf8mb4', @@collation_database, COLLATION(CONVERT('' USING utf8mb4)))"

// namesEncoding matches a DSN in which the user has chosen a character set or
// collation.
var namesEncoding = regexp.MustCompile(`[?&](?:charset|collation|collation_connection)=[^/]*$`)

func open(h *database.Handle) (*sql.DB, error) {
	config, err := ParseDSN(h.DSN)
	if err != nil {
		return nil, err
	}
	config.MultiStatements = true
	if !namesEncoding.MatchString(h.DSN) {
		if config.Params == nil {
			config.Params = map[string]string{}
		}
		config.Params["collation_connection"] = databaseCollation
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// minBatch is the smallest batch for which one round trip saves more than the
// counting in exec costs.
const minBatch = 32

// exec sends a batch at once. The driver does not say how many results it read,
// so exec finds the failed statement from the server's count of the session's
// statements.
func exec(ctx context.Context, conn *sql.Conn, statements []string) (failed int, err error) {
	if len(statements) < minBatch {
		return migration.ExecEach(ctx, conn, statements)
	}
	before, err := questions(ctx, conn)
	if err != nil {
		return migration.ExecEach(ctx, conn, statements)
	}
	if _, err = conn.ExecContext(ctx, strings.Join(statements, ";")); err == nil {
		return 0, nil
	}
	after, countErr := questions(ctx, conn)
	if countErr != nil {
		return migration.UnknownStatement, err // the connection is lost
	}
	// The count includes the failed statement and the second SHOW STATUS.
	return min(max(after-before-2, 0), len(statements)-1), err
}

func questions(ctx context.Context, conn *sql.Conn) (count int, err error) {
	var name string
	err = conn.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Questions'").Scan(&name, &count)
	return count, err
}

const syntaxError = 1064

var atLine = regexp.MustCompile(`at line (\d+)$`)

func errorLine(err error, _ string) int {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok && server.Number == syntaxError {
		if m := atLine.FindStringSubmatch(server.Message); m != nil {
			line, _ := strconv.Atoi(m[1])
			return line
		}
	}
	return 0
}
