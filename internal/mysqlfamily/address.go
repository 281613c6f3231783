package mysqlfamily

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/zukhruf-testing/zukhruf/internal/handle"
)

// renderer returns what spells a login. Its DSNs have the driver's parameters,
// and its URLs have query.
func (f *flavor) renderer(parameters url.Values, query string) func(handle.Login) (string, string) {
	// With these, a pool takes scripts and returns times as the other dialects' do.
	all := url.Values{"multiStatements": {"true"}, "parseTime": {"true"}}
	maps.Copy(all, parameters)
	encoded := all.Encode()
	return func(l handle.Login) (string, string) {
		addr := net.JoinHostPort(l.Host, strconv.Itoa(l.Port))
		link := url.URL{Scheme: f.name, User: url.UserPassword(l.User, l.Password), Host: addr, RawQuery: query}
		link.Path, link.RawPath = "/"+l.Name, "/"+url.PathEscape(l.Name)
		return l.User + ":" + l.Password + "@tcp(" + addr + ")" + link.RawPath + "?" + encoded, link.String()
	}
}

// configure parses a DSN. Its driver would log to stderr whenever a connection breaks.
func configure(dsn string) (*mysql.Config, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	config.Logger = &mysql.NopLogger{}
	return config, nil
}

func open(dsn string) (*sql.DB, error) {
	config, err := configure(dsn)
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
// cannot check a certificate's authority without its name, so it checks both.
var tlsModes = map[string]string{
	"DISABLED": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify", "VERIFY_CA": "true", "VERIFY_IDENTITY": "true",
}

func (f *flavor) parseURL(text string) (handle.Login, handle.Driver, error) {
	refuse := func(err error) (handle.Login, handle.Driver, error) { return handle.Login{}, handle.Driver{}, err }
	// The parser's error would show the password.
	link, err := url.Parse(text)
	if err != nil || link.Scheme != "mysql" && link.Scheme != f.name || link.Hostname() == "" || link.User.Username() == "" {
		return refuse(fmt.Errorf("the URL must read %s://user:password@host:port/, with special characters percent-encoded", f.name))
	}
	l := handle.Login{Host: link.Hostname(), User: link.User.Username(), Name: strings.TrimPrefix(link.Path, "/")}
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
		tls, known := tlsModes[strings.ToUpper(mode)]
		if !known {
			return refuse(fmt.Errorf("the URL's ssl-mode %q is unknown", mode))
		}
		parameters.Del("ssl-mode")
		parameters.Set("tls", tls)
	}
	for name, value := range f.existingParameters {
		parameters.Set(name, value)
	}
	render := f.renderer(parameters, link.RawQuery)
	dsn, _ := render(l)
	if _, err := configure(dsn); err != nil {
		return refuse(fmt.Errorf("the URL's parameters: %w", err))
	}
	return l, handle.Driver{Render: render, Open: open}, nil
}
