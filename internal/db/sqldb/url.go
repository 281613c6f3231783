package sqldb

import (
	"net"
	"net/url"
	"strconv"

	"github.com/zukhruf-testing/zukhruf/database"
)

// LoginURL returns scheme://user:password@host:port/name?query for a login.
// The query must be encoded already.
func LoginURL(scheme string, l database.Login, query string) url.URL {
	return url.URL{
		Scheme: scheme, User: url.UserPassword(l.User, l.Password),
		Host: net.JoinHostPort(l.Host, strconv.Itoa(l.Port)), Path: "/" + l.Name, RawQuery: query,
	}
}
