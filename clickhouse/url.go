package clickhouse

import (
	"cmp"
	"database/sql"
	"errors"
	"net/url"
	"strconv"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

const securePort = 9440

// driverWith returns a driver whose DSNs have the given parameters.
func driverWith(parameters url.Values) sqldb.Driver {
	return sqldb.Driver{
		Render: func(l database.Login) (string, string) {
			u := sqldb.LoginURL("clickhouse", l, parameters.Encode())
			return u.String(), u.String()
		},
		Open: func(dsn string) (*sql.DB, error) {
			options, err := ch.ParseDSN(dsn)
			if err != nil {
				return nil, err
			}
			// ch.OpenDB would limit the pool, which can deadlock a test.
			return sql.OpenDB(ch.Connector(options)), nil
		},
	}
}

func parseURL(text string) (database.Login, sqldb.Driver, error) {
	options, err := ch.ParseDSN(text)
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		// With older drivers, this error repeats the password.
		return database.Login{}, sqldb.Driver{}, errors.New("it is not a valid URL: are the special characters of its password escaped?")
	} else if err != nil {
		return database.Login{}, sqldb.Driver{}, err
	}
	u, err := url.Parse(text)
	switch {
	case len(options.Addr) > 1:
		return database.Login{}, sqldb.Driver{}, errors.New("it names several hosts, and a database is made on only one")
	case err != nil, u.Scheme != "clickhouse" && u.Scheme != "tcp":
		// Over HTTP, the server would not notice that a process has died.
		return database.Login{}, sqldb.Driver{}, errors.New("want clickhouse://user:password@host:port, with the native port and not the HTTP one")
	}
	login := database.Login{
		Host:     u.Hostname(),
		Port:     nativePort,
		User:     cmp.Or(options.Auth.Username, "default"),
		Password: options.Auth.Password,
		Name:     cmp.Or(options.Auth.Database, "default"),
	}
	if options.TLS != nil {
		login.Port = securePort
	}
	if u.Port() != "" {
		if login.Port, err = strconv.Atoi(u.Port()); err != nil {
			return database.Login{}, sqldb.Driver{}, err
		}
	}
	parameters := u.Query()
	for _, name := range []string{"username", "password", "database"} {
		parameters.Del(name)
	}
	return login, driverWith(parameters), nil
}
