package postgres

import (
	"database/sql"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// containerDriver does not encrypt, unless the server requires that. A server in
// our own container has no certificate that could be verified.
func containerDriver() sqldb.Driver {
	driver := driverWith(url.Values{"sslmode": {"disable"}})
	driver.TLS = new(driverWith(url.Values{"sslmode": {"require"}}))
	return driver
}

// encode encodes a URL's parameters. It avoids "+", which libpq does not read
// as a space.
func encode(parameters url.Values) string { return strings.ReplaceAll(parameters.Encode(), "+", "%20") }

// driverWith returns the driver whose URLs have these parameters.
func driverWith(parameters url.Values) sqldb.Driver {
	query := encode(parameters)
	return sqldb.Driver{
		Render: func(l database.Login) (dsn, _ string) {
			u := sqldb.LoginURL("postgresql", l, query)
			if l.Password == "" {
				u.User = url.User(l.User)
			}
			if strings.HasPrefix(l.Host, "/") { // the folder of a Unix socket
				socket := encode(url.Values{"host": {l.Host}, "port": {strconv.Itoa(l.Port)}})
				u.Host, u.RawQuery = "", strings.TrimSuffix(socket+"&"+query, "&")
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
	addEnvCertificates(parameters)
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
