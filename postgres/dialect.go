package postgres

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/postgres/internal/viapgx"
)

var dialect = &sqldb.Dialect{
	Name: "postgres", Image: DefaultImage, User: "postgres", Database: "postgres",
	Driver:           containerDriver(),
	ImageDefaults:    imageDefaults,
	ImageData:        imageData,
	Migration:        viapgx.Dialect,
	Container:        containerOptions,
	Local:            localServer,
	BootFunctions:    bootFunctions,
	PasswordVariable: "POSTGRES_PASSWORD",
	Folder:           &sqldb.Folder{Path: dataFolder, Renew: renewIdentity, SetPassword: setPassword},
	ParseURL:         parseURL,
	Facts:            facts,
	Connect:          connect,
	Clones:           true,
	Scripts:          scripts,
	Client:           `PGUSER=$ZUKHRUF_USER PGPASSWORD=$ZUKHRUF_PASSWORD PGDATABASE=$ZUKHRUF_DATABASE exec psql "$@"`,
	ServerWide: func(statement string) bool {
		return !seedRows.MatchString(statement) && serverWide.MatchString(userMapping.ReplaceAllString(statement, "mapping"))
	},
	Clash:    clash,
	Protocol: protocol,
	Refused:  refused,
	Advice:   advice,
}

// seedRows matches INSERT and COPY. They are most of a large schema, and the
// user's text in them could be mistaken for a statement.
var seedRows = regexp.MustCompile(`^(?i:insert|copy)\s`)

// serverWide matches a change to server state anywhere in a statement, so also
// inside a DO block.
var serverWide = regexp.MustCompile(`(?is)\b(?:(?:create|alter|drop)\s+(?:role|user|group|tablespace)|(?:create|drop)\s+database|alter\s+system)\b` +
	`|\bon\s+(?:parameter|tablespace)\b|\bgrant\s+[\w"]+(?:\s*,\s*[\w"]+)*\s+to\b`)

// userMapping matches CREATE USER MAPPING and the like, which look like
// statements about a role but affect only one database.
var userMapping = regexp.MustCompile(`(?i)\buser\s+mapping\s+(?:if|for)\b`)

var clashingObject = regexp.MustCompile(`\b(role|tablespace|database) ".*" already exists|pg_authid_rolname_index`)

func clash(err error) bool { return clashingObject.MatchString(err.Error()) }

// refused reports whether the server has refused a login for good: because of the
// password, pg_hba.conf, a setting that no session can start with, or a first
// database that is gone or closed.
func refused(err error) bool {
	class := code(err)[:min(len(code(err)), 2)]
	if class == invalidAuthorization {
		return true
	}
	login, failed := errors.AsType[*pgconn.ConnectError](err)
	// Our own databases come and go, and a schema may have chosen their settings.
	inTestsDatabase := failed && testsDatabase.MatchString(login.Config.Database)
	return failed && !inTestsDatabase && class != "" && !slices.Contains(transientClasses, class)
}

var testsDatabase = regexp.MustCompile(`^` + ledger.NamePrefix + `[0-9a-f]{16}$`)

// transientClasses are the classes of error codes that a later login may not meet:
// a broken connection, too many clients, and a server that is starting or stopping.
var transientClasses = []string{"08", "53", "57"}

// tiedToOneDatabase matches the error of an extension such as pg_cron, when it
// is created outside the one database that it serves.
var tiedToOneDatabase = regexp.MustCompile(`can only create extension in database|must be installed in (the )?database`)

func advice(err error, _ string, dedicated bool) string {
	if dedicated || !tiedToOneDatabase.MatchString(err.Error()) {
		return ""
	}
	return "the extension works in only one database of a server, so " + lease.ErrNeedsStart.Error()
}

// The server's error codes that we act on.
const (
	invalidAuthorization = "28" // a class of codes
	uniqueViolation      = "23505"
	missingDatabase      = "3D000"
	duplicateDatabase    = "42P04"
	objectInUse          = "55006"
)

func code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

func ident(name string) string { return pgx.Identifier{name}.Sanitize() }

// literal quotes text as a string literal, for either value of
// standard_conforming_strings.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}
