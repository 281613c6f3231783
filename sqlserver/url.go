package sqlserver

import (
	"database/sql"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"
)

// containerDriver does without TLS even for the login, unless the server insists.
// The image's own certificate now and then has a negative serial number, which Go refuses.
var containerDriver = func() sqldb.Driver {
	plain := driver(url.URL{Scheme: "sqlserver", RawQuery: "encrypt=disable"})
	plain.TLS = new(driver(url.URL{Scheme: "sqlserver", RawQuery: "encrypt=true&TrustServerCertificate=true"}))
	return plain
}()

// driver returns a driver whose DSNs have base's instance and parameters.
func driver(base url.URL) sqldb.Driver {
	return sqldb.Driver{
		Render: func(l database.Login) (string, string) {
			u := base
			if l.User != "" { // without one, the driver logs in as the system's user
				u.User = url.UserPassword(l.User, l.Password)
			}
			if l.Port != 0 { // without one, the driver asks for the instance's
				u.Host = net.JoinHostPort(l.Host, strconv.Itoa(l.Port))
			}
			parameters := u.Query()
			parameters.Set(msdsn.Database, l.Name)
			u.RawQuery = parameters.Encode()
			return u.String(), u.String()
		},
		Open: func(dsn string) (*sql.DB, error) {
			connector, err := mssql.NewConnector(dsn)
			if err != nil {
				return nil, err
			}
			return sql.OpenDB(connector), nil
		},
	}
}

func parseURL(text string) (database.Login, sqldb.Driver, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "sqlserver" || u.Hostname() == "" {
		return database.Login{}, sqldb.Driver{}, errors.New("want sqlserver://user:password@host:port, with special characters escaped")
	}
	if u.Path == "/" {
		u.Path = ""
	}
	config, err := msdsn.Parse(u.String())
	if err != nil {
		return database.Login{}, sqldb.Driver{}, err
	}
	login := database.Login{Host: u.Hostname(), Port: int(config.Port), User: config.User, Password: config.Password, Name: master}
	if login.Port == 0 && config.Instance == "" {
		login.Port = port
	}
	parameters := u.Query()
	for name := range parameters {
		switch strings.ToLower(name) {
		case msdsn.Database, msdsn.UserID, msdsn.Password, msdsn.Port:
			delete(parameters, name)
		}
	}
	return login, driver(url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawQuery: parameters.Encode()}), nil
}
