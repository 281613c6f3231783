package service

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// checkOrigin refuses requests that a web page on another origin has made.
// Unlike http.CrossOriginProtection it covers GET too, because a GET can create
// a namespace or use up a fault. A link on another site may still open the
// admin page.
func (rt *Runtime) checkOrigin(r *http.Request, isPage bool) error {
	// With DNS rebinding, a foreign page's host name resolves to this machine, and
	// the browser treats the request as same-origin. Only the Host header shows it.
	if _, overTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); overTCP && !rt.allowsHost(r.Host) {
		return Errorf(http.StatusForbidden,
			"Mockingbird: the host name %.80q is not allowed: use localhost or an IP address, or add it to the allowed hosts", r.Host)
	}
	foreign := false
	switch headerValue(r.Header, "Sec-Fetch-Site") {
	case "same-origin", "none":
	case "":
		if origin := headerValue(r.Header, "Origin"); origin != "" {
			parsed, err := url.Parse(origin)
			foreign = err != nil || parsed.Host != r.Host
		}
	default:
		foreign = !isPage || headerValue(r.Header, "Sec-Fetch-Dest") != "document"
	}
	if foreign {
		return Errorf(http.StatusForbidden, "Mockingbird: a page on another origin may not use the emulator")
	}
	return nil
}

func (rt *Runtime) allowsHost(hostport string) bool {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostport}).Hostname()), ".")
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(rt.options.AllowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

// headerValue is Header.Get for a key that is canonical already.
func headerValue(h http.Header, key string) string {
	if values := h[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}
