package postgres

import (
	"database/sql"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/zukhruf-testing/zukhruf/postgres/internal/viapgx"
)

var dialect = &sqldb.Dialect{
	Name: "postgres", Image: DefaultImage, User: "postgres", Database: "postgres",
	Driver:           containerDriver(),
	ImageDefaults:    imageDefaults,
	ImageData:        imageData,
	Migration:        viapgx.Dialect,
	Container:        containerOptions,
	PasswordVariable: "POSTGRES_PASSWORD",
	Folder:           &sqldb.Folder{Path: dataFolder, Renew: renewIdentity, SetPassword: setPassword},
	ParseURL:         parseURL,
	Connect:          connect,
	Clones:           true,
	Scripts:          scripts,
	Client:           `PGUSER=$ZUKHRUF_USER PGPASSWORD=$ZUKHRUF_PASSWORD PGDATABASE=$ZUKHRUF_DATABASE exec psql "$@"`,
	ServerWide: func(statement string) bool {
		return !data.MatchString(statement) && serverWide.MatchString(userMapping.ReplaceAllString(statement, "mapping"))
	},
	Clash:    clash,
	Protocol: protocol,
	Refused:  refused,
	Advice:   advice,
}

// data matches the statements that are most of a large schema, and hold users' text.
var data = regexp.MustCompile(`^(?i:insert|copy)\s`)

// serverWide matches anywhere in a statement, so that it sees into DO blocks.
var serverWide = regexp.MustCompile(`(?is)\b(?:(?:create|alter|drop)\s+(?:role|user|group|tablespace)|(?:create|drop)\s+database|alter\s+system)\b` +
	`|\bon\s+(?:parameter|tablespace)\b|\bgrant\s+[\w"]+(?:\s*,\s*[\w"]+)*\s+to\b`)

// userMapping belongs to one database, though it starts as a statement about a role does.
var userMapping = regexp.MustCompile(`(?i)\buser\s+mapping\s+(?:if|for)\b`)

var clashingObject = regexp.MustCompile(`\b(role|tablespace|database) ".*" already exists|pg_authid_rolname_index`)

func clash(err error) bool { return clashingObject.MatchString(err.Error()) }

// refused reports a wrong password, or a login that pg_hba.conf or the role's own attributes rule out.
func refused(err error) bool { return strings.HasPrefix(code(err), invalidAuthorization) }

// tiedToOneDatabase matches what pg_cron and its like say outside the database that they serve.
var tiedToOneDatabase = regexp.MustCompile(`can only create extension in database|must be installed in (the )?database`)

func advice(err error, _ string, dedicated bool) string {
	if dedicated || !tiedToOneDatabase.MatchString(err.Error()) {
		return ""
	}
	return "the extension works in only one database of a server, so " + lease.ErrNeedsStart.Error()
}

// containerDriver does not encrypt, unless the server requires that. A server in
// our own container has no certificate that could be verified.
func containerDriver() sqldb.Driver {
	driver := driverWith(url.Values{"sslmode": {"disable"}})
	driver.TLS = new(driverWith(url.Values{"sslmode": {"require"}}))
	return driver
}

// encode spells a URL's parameters. libpq does not read "+" as a space.
func encode(parameters url.Values) string { return strings.ReplaceAll(parameters.Encode(), "+", "%20") }

// driverWith returns the driver whose URLs have these parameters.
func driverWith(parameters url.Values) sqldb.Driver {
	query := encode(parameters)
	return sqldb.Driver{
		Render: func(l database.Login) (dsn, _ string) {
			u := url.URL{Scheme: "postgresql", User: url.User(l.User), Path: "/" + l.Name, RawQuery: query}
			if l.Password != "" {
				u.User = url.UserPassword(l.User, l.Password)
			}
			if strings.HasPrefix(l.Host, "/") { // the folder of a Unix socket
				socket := encode(url.Values{"host": {l.Host}, "port": {strconv.Itoa(l.Port)}})
				u.RawQuery = strings.TrimSuffix(socket+"&"+query, "&")
			} else {
				u.Host = net.JoinHostPort(l.Host, strconv.Itoa(l.Port))
			}
			return u.String(), u.String()
		},
		Open: func(dsn string) (*sql.DB, error) {
			config, err := parseConfig(dsn)
			if err != nil {
				return nil, err
			}
			return stdlib.OpenDB(*config), nil
		},
	}
}

func parseURL(text string) (database.Login, sqldb.Driver, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		// The parser's own error would quote the password.
		return database.Login{}, sqldb.Driver{}, errors.New("it is not of the form postgresql://user:password@host:port/database, with special characters percent-encoded")
	}
	config, err := parseConfig(text)
	if err != nil {
		return database.Login{}, sqldb.Driver{}, err
	}
	parameters := u.Query()
	takeCertificates(parameters)
	// These would override what Render writes.
	for _, name := range []string{"host", "port", "user", "password", "dbname", "database"} {
		parameters.Del(name)
	}
	login := database.Login{Host: config.Host, Port: int(config.Port), User: config.User, Password: config.Password, Name: config.Database}
	return login, driverWith(parameters), nil
}

// withoutConnString drops the part of pgx's error that repeats the URL.
func withoutConnString(err error) error {
	text := err.Error()
	if i := strings.LastIndex(text, "`: "); i >= 0 {
		text = text[i+len("`: "):]
	}
	return errors.New(text)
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

// literal quotes text whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}
