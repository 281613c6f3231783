package clickhouse

import (
	"context"
	"database/sql"
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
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

	Driver:    driver(nil),
	ParseURL:  parseURL,
	Migration: migration.Dialect{Syntax: sqlscript.ClickHouse, ErrorLine: errorLine},

	Container: containerOptions,
	// Without a password, the image shuts the user off the network.
	PasswordVariable: "CLICKHOUSE_PASSWORD",
	Ports:            map[string]int{"native": nativePort, "http": httpPort},
	MinMemory:        2 << 30,

	// CLICKHOUSE_DB would cost the start and stop of a temporary server.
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

// prepare creates a dedicated server's database, and has the server open its
// session with Keeper: an old one crashes if ON CLUSTER comes before that.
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

// advice is for a schema that is code, whose needs could not be read before the server started.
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
	line, _ := strconv.Atoi(match[1]) // 0 says that there is none
	return line
}
