package clickhouse

import (
	"context"
	"database/sql"
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

var (
	//go:embed container/client.sh
	clientFunctions string
	//go:embed container/reap.sh
	reapScript string
	//go:embed container/list.sh
	listScript string
	//go:embed container/keep.sh
	keepScript string
)

var clientScript = "locked_out=" + strconv.Itoa(inventory.LockedOutCode) + "\n" + clientFunctions

// ClickHouse cannot copy a database, and rebuilding one costs what its
// migrations do, so there are no templates: each database is migrated.
var dialect = &sqldb.Dialect{
	Name:          "clickhouse",
	User:          defaultUser,
	Database:      "test",
	ImageDefaults: imageDefaults,

	Driver:    driverWith(nil),
	ParseURL:  parseURL,
	Facts:     facts,
	Migration: migration.Dialect{Syntax: sqlscript.ClickHouse, ErrorLine: errorLine},

	Container: containerOptions,
	// Without a password, the image does not let the user log in over the network.
	PasswordVariable: "CLICKHOUSE_PASSWORD",
	Ports:            map[string]int{"native": nativePort, "http": httpPort},
	MinMemory:        2 << 30,

	// Prepare creates the database. With CLICKHOUSE_DB, the image would start and
	// stop a temporary server to do so.
	AdminDatabase: "default",
	Prepare:       prepare,

	Connect:    connect,
	Scripts:    inventory.Scripts{Reap: clientScript + reapScript, List: clientScript + listScript, Keep: clientScript + keepScript},
	Client:     `exec clickhouse-client --host 127.0.0.1 --user "$ZUKHRUF_USER" --password "$ZUKHRUF_PASSWORD" --database "$ZUKHRUF_DATABASE" --multiquery "$@"`,
	ServerWide: serverWide,
	Clash:      clash,
	Refused:    refused,
	Advice:     advice,
}

// prepare creates a dedicated server's database. First it makes the server open
// its session with Keeper, because old versions crash if ON CLUSTER comes
// before that.
func prepare(ctx context.Context, db *sql.DB, c sqldb.Config) error {
	if _, err := keeperChildren(ctx, db, "/"); err != nil {
		return err
	}
	_, err := db.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+quote(c.Database))
	return err
}

func clash(err error) bool {
	switch codeOf(err) {
	case databaseExists, accessEntityExists, functionExists, collectionExists, replicaExists:
		return true
	case metadataMismatch, incompatibleColumns: // if a different table has the same path in Keeper
		return strings.Contains(err.Error(), "ZooKeeper")
	}
	return false
}

func refused(err error) bool {
	return slices.Contains([]int32{unknownUser, wrongPassword, passwordRequired, addressNotAllowed, authenticationFailed}, codeOf(err))
}

// advice explains the errors of a schema that is Go code. What such a schema
// needs cannot be known before the server starts, so the user has to configure
// it.
func advice(err error, image string, _ bool) string {
	switch text := err.Error(); {
	case image == "":
		return ""
	case strings.Contains(text, "Requested cluster"):
		return "name the schema's clusters in Options.Env, as " + clustersVariable + "=first,second"
	case strings.Contains(text, "Macro 'uuid'"):
		return "give replicated tables a default path in Options.Env, as " + replicaPathVariable + "=" + pathByName
	case strings.Contains(text, "default: Authentication failed"):
		return `a dictionary logs in as "default" with no password, which works if Options.User is another name`
	}
	return ""
}

var quoter = strings.NewReplacer(`\`, `\\`, "`", "\\`")

func quote(name string) string { return "`" + quoter.Replace(name) + "`" }

var position = regexp.MustCompile(`\(line (\d+), col \d+\)`)

func errorLine(err error, _ string) int {
	match := position.FindStringSubmatch(err.Error())
	if match == nil {
		return 0
	}
	line, _ := strconv.Atoi(match[1]) // if this fails, 0 means no line
	return line
}

func init() { dialect.ServeCommand() }

var facts = sqldb.Facts{
	Pinned:  regexp.MustCompile(`(?:^|/)clickhouse(?:-server)?:(\d+(?:\.\d+)?)`),
	Version: "SELECT version()",
	Setting: func(ctx context.Context, db *sql.DB, name string) ([]string, error) {
		values := make([]string, 1)
		return values, db.QueryRowContext(ctx, "SELECT value FROM system.settings WHERE name = ?", name).Scan(&values[0])
	},
}
