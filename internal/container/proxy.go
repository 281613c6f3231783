package container

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// proxyLogin matches the user and password in a proxy's address, whose scheme is optional.
var proxyLogin = regexp.MustCompile(`^(\w+://)?.*@`)

// addProxies gives the container those proxy variables that its options do not
// set. They count towards a shared server's fingerprint without their logins,
// because the fingerprint is published in a label.
func (r *request) addProxies(proxies map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(proxies)) {
		sets := func(pair string) bool { return pair == name || strings.HasPrefix(pair, name+"=") }
		if !slices.ContainsFunc(slices.Concat(r.Env, r.secrets), sets) {
			r.secrets = append(r.secrets, name+"="+proxies[name])
			r.proxies = append(r.proxies, name+"="+proxyLogin.ReplaceAllString(proxies[name], "$1"))
		}
	}
}
