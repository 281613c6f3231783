package sqlserver

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"regexp"
	"strconv"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

var (
	//go:embed container/client.sh
	clientFunctions string
	//go:embed container/reap.sh
	reapScript string
	//go:embed container/list.sh
	listScript string
)

var clientScript = assign("locked_out", strconv.Itoa(inventory.LockedOutCode)) + clientFunctions

const passwordVariable = "MSSQL_SA_PASSWORD"

// The two dialects differ only in whether they may start a container.
var (
	licensed   = newDialect(pickImage)
	unlicensed = newDialect(func(context.Context, fixture.Owner, *engine.Engine, string) (string, error) {
		return "", errors.New("running Microsoft's image accepts its licence (https://go.microsoft.com/fwlink/?linkid=857698): " +
			"set Options.AcceptEULA, or ACCEPT_EULA=Y in the environment")
	})
)

func newDialect(pick func(context.Context, fixture.Owner, *engine.Engine, string) (string, error)) *sqldb.Dialect {
	return &sqldb.Dialect{
		Name:          "sqlserver",
		Image:         FullImage,
		User:          "sa",
		Database:      "test",
		ImageDefaults: func(c sqldb.Config) (user, database string) { return "", c.Variable("MSSQL_DB") },

		Driver:    containerDriver,
		ParseURL:  parseURL,
		Facts:     facts,
		Migration: migration.Dialect{Syntax: sqlscript.SQLServer, ErrorLine: errorLine},

		PickImage:        pick,
		Platform:         platform,
		Container:        containerOptions,
		PasswordVariable: passwordVariable,
		MinMemory:        3 << 30,

		AdminDatabase: master,
		Prepare: func(ctx context.Context, db *sql.DB, c sqldb.Config) error {
			return exec(ctx, db, createSQL, sql.Named("name", c.Database))
		},

		Connect: connect,
		Clones:  true,
		Scripts: inventory.Scripts{
			Reap:    assign("drop", dropSQL) + assign("unseal", unsealSQL) + clientScript + reapScript,
			Discard: clientScript + `sql "UPDATE $ledger SET state = 'used', owner = '', run = '$1' WHERE CONCAT(name, '@', stamp) IN ($2)"`,
			List:    clientScript + listScript,
			Keep:    clientScript + `sql "UPDATE $ledger SET state = 'kept' WHERE run = '$1' AND name = '$2' AND state = 'leased'"`,
		},
		Client: `PATH=$PATH:/opt/mssql-tools18/bin:/opt/mssql-tools/bin
SQLCMDPASSWORD=$ZUKHRUF_PASSWORD exec sqlcmd -S "127.0.0.1,${MSSQL_TCP_PORT:-1433}" -U "$ZUKHRUF_USER" -d "$ZUKHRUF_DATABASE" -C -I "$@"`,
		Refused:    refused,
		ServerWide: serverWide.MatchString,
		Clash:      func(err error) bool { return hasNumber(err, principalExists, databaseExists) },
	}
}

// serverWide matches a change to server state. It also matches inside strings,
// since T-SQL often runs such statements through EXEC.
var serverWide = regexp.MustCompile(`(?i)\b(?:(?:CREATE|ALTER|DROP)\s+(?:LOGIN|SERVER|CREDENTIAL|ENDPOINT|EVENT\s+SESSION)|` +
	`CREATE\s+DATABASE|ON\s+ALL\s+SERVER|msdb|sp_(?:configure|addlogin|addlinkedserver|addmessage|addsrvrolemember))\b`)

var definition = regexp.MustCompile(`(?i)^(?:CREATE|ALTER)\b`)

func errorLine(err error, batch string) int {
	// If the error is in a procedure that the batch calls, its line number is the
	// procedure's.
	if e, ok := errors.AsType[mssql.Error](err); ok && (e.ProcName == "" || definition.MatchString(batch)) {
		return int(e.LineNo)
	}
	return 0
}

// assign returns the line of sh that sets a variable.
func assign(variable, value string) string {
	return variable + "=" + shell.Quote(value) + "\n"
}

func init() { newDialect(nil).ServeCommand() }

var facts = sqldb.Facts{
	Pinned:  regexp.MustCompile(`mssql/server:(20\d\d)`),
	Version: "SELECT SUBSTRING(@@VERSION, PATINDEX('%20[0-9][0-9]%', @@VERSION), 4)", // the year in the product's name
}
