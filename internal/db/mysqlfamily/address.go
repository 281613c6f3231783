package mysqlfamily

import (
	"cmp"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily/viamysql"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// renderer returns a driver's Render function. Its DSNs have parameters, and
// its URLs have query.
func (f *flavor) renderer(parameters url.Values, query string) func(database.Login) (string, string) {
	// With these, a pool accepts scripts and returns time.Time, as in the other
	// dialects.
	all := url.Values{"multiStatements": {"true"}, "parseTime": {"true"}}
	maps.Copy(all, parameters)
	encoded := all.Encode()
	return func(l database.Login) (string, string) {
		link := sqldb.LoginURL(f.name, l, query)
		link.RawPath = "/" + url.PathEscape(l.Name)
		return l.User + ":" + l.Password + "@tcp(" + link.Host + ")" + link.RawPath + "?" + encoded, link.String()
	}
}

// driver returns the driver for a server whose DSNs have parameters, and whose
// URLs have query. Unless the parameters set tls, the driver has a TLS
// fallback. Like MySQL's own client by default, that does not check the
// server's certificate.
func (f *flavor) driver(parameters url.Values, query string) sqldb.Driver {
	plain := sqldb.Driver{Render: f.renderer(parameters, query), Open: open}
	if !parameters.Has("tls") {
		encrypted := url.Values{"tls": {tlsModes["REQUIRED"]}}
		maps.Copy(encrypted, parameters)
		plain.TLS = &sqldb.Driver{Render: f.renderer(encrypted, strings.TrimPrefix(query+"&ssl-mode=REQUIRED", "&")), Open: open}
	}
	return plain
}

// loginRefused reports whether err is a failed login that waiting will not
// cure.
func loginRefused(err error) bool {
	if isServerError(err, errNoSuchDatabase) {
		// A database of ours may just have been dropped by another process.
		return !strings.Contains(err.Error(), ledger.NamePrefix)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || isServerError(err, loginRefusals...) || slices.ContainsFunc(
		[]error{mysql.ErrNoTLS, mysql.ErrCleartextPassword, mysql.ErrNativePassword, mysql.ErrOldPassword, mysql.ErrUnknownPlugin},
		func(cause error) bool { return errors.Is(err, cause) })
}

// loginRefusals are the servers' error numbers for a login that is not allowed.
var loginRefusals = []uint16{
	1044, 1045, 1698, // access denied
	1130,       // the host may not connect
	1251,       // the client lacks the authentication method
	1820, 1862, // the password has expired
	3118, 4151, // the account is locked
	3159, // the server requires TLS
}

func open(dsn string) (*sql.DB, error) {
	config, err := viamysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// tlsModes maps the values of MySQL's ssl-mode to the driver's tls. The driver
// cannot check a certificate's authority without also checking its host name,
// so VERIFY_CA checks both.
var tlsModes = map[string]string{
	"DISABLED": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify", "VERIFY_CA": "true", "VERIFY_IDENTITY": "true",
}

func (f *flavor) parseURL(text string) (database.Login, sqldb.Driver, error) {
	refuse := func(err error) (database.Login, sqldb.Driver, error) { return database.Login{}, sqldb.Driver{}, err }
	// The parser's error would show the password.
	link, err := url.Parse(text)
	if err != nil || link.Scheme != "mysql" && link.Scheme != f.name || link.Hostname() == "" || link.User.Username() == "" {
		return refuse(fmt.Errorf("the URL must read %s://user:password@host:port/, with special characters percent-encoded", f.name))
	}
	l := database.Login{Host: link.Hostname(), User: link.User.Username(), Name: strings.TrimPrefix(link.Path, "/")}
	l.Password, _ = link.User.Password()
	number, err := strconv.ParseUint(cmp.Or(link.Port(), strconv.Itoa(port)), 10, 16)
	if err != nil || number == 0 {
		return refuse(errors.New("the URL's port must be a number from 1 to 65535"))
	}
	l.Port = int(number)
	if strings.Contains(l.User, ":") {
		return refuse(errors.New("the URL's user has a colon, which the driver's DSN cannot hold"))
	}

	parameters, err := url.ParseQuery(link.RawQuery)
	if err != nil {
		return refuse(fmt.Errorf("the URL's parameters: %w", err))
	}
	if mode := parameters.Get("ssl-mode"); mode != "" {
		value, known := tlsModes[strings.ToUpper(mode)]
		if !known {
			return refuse(fmt.Errorf("the URL's ssl-mode %q is unknown", mode))
		}
		parameters.Del("ssl-mode")
		parameters.Set("tls", value)
	}
	for name, value := range f.existingParameters {
		parameters.Set(name, value)
	}
	driver := f.driver(parameters, link.RawQuery)
	dsn, _ := driver.Render(l)
	if _, err := viamysql.ParseDSN(dsn); err != nil {
		return refuse(fmt.Errorf("the URL's parameters: %w", err))
	}
	return l, driver, nil
}
