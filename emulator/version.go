package emulator

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const (
	apiVersion    = "1.52"
	minAPIVersion = "1.44"
	engineVersion = "29.1.0"
)

// prepare takes the version out of the path, and drops every request while the
// daemon is unavailable.
func prepare(c *service.Call) error {
	c.APIVersion = apiVersion
	if rest, ok := strings.CutPrefix(c.Path, "/v"); ok {
		if end := strings.IndexByte(rest, '/'); end > 0 && strings.Trim(rest[:end], "0123456789.") == "" {
			c.APIVersion, c.Path = rest[:end], rest[end:]
		}
	}
	if !daemonState(c.View()).Available {
		return service.ErrDrop
	}
	header := c.Header()
	header["Api-Version"] = []string{apiVersion}
	header["Ostype"] = []string{"linux"}
	header["Docker-Experimental"] = []string{"false"}
	header["Server"] = []string{"Docker/" + engineVersion + " (linux)"}
	switch {
	case apiBefore(c, minAPIVersion):
		return refusal.Invalid("client version %s is too old. Minimum supported API version is %s, please upgrade your client to a newer version", c.APIVersion, minAPIVersion)
	case compareVersions(c.APIVersion, apiVersion) > 0:
		return refusal.Invalid("client version %s is too new. Maximum supported API version is %s", c.APIVersion, apiVersion)
	}
	return nil
}

// apiBefore reports whether the client speaks an API older than version.
func apiBefore(c *service.Call, version string) bool {
	return compareVersions(c.APIVersion, version) < 0
}

func compareVersions(a, b string) int {
	for a != "" || b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		m, _ := strconv.Atoi(x) // a missing part is zero
		n, _ := strconv.Atoi(y)
		if m != n {
			return cmp.Compare(m, n)
		}
	}
	return 0
}
