package sqlserver

import (
	"database/sql"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// containerDriver uses no TLS, even for the login, unless the server requires
// it. The image's own certificate sometimes has a negative serial number, which
// Go rejects.
var containerDriver = func() sqldb.Driver {
	plain := driverWith(url.URL{Scheme: "sqlserver", RawQuery: "encrypt=disable"})
	plain.TLS = new(driverWith(url.URL{Scheme: "sqlserver", RawQuery: "encrypt=true&TrustServerCertificate=true"}))
	return plain
}()

// driverWith returns a driver whose DSNs have base's instance and parameters.
func driverWith(base url.URL) sqldb.Driver {
	return sqldb.Driver{
		Render: func(l database.Login) (string, string) {
			u := base
			if l.User != "" { // with no user, the driver logs in as the operating system's user
				u.User = url.UserPassword(l.User, l.Password)
			}
			if l.Port != 0 { // with no port, the driver looks up the instance's port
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
	return login, driverWith(url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawQuery: parameters.Encode()}), nil
}
