// Package redis gives each test a Redis or Valkey server of its own. Keys, channels,
// scripts and configuration are all the test's, so FLUSHALL, PUBLISH and CONFIG SET
// reach no other test. It links no Redis client: give [Handle].URL to the one you use.
package redis

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/service"
)

// DefaultImage is the image that runs unless Options.Image names another.
const DefaultImage = "redis:8-alpine"

// Options describes the server. The zero value works.
type Options struct {
	// Image is a redis or valkey/valkey image, or one with the same entrypoint.
	Image string
	// Settings are directives of redis.conf, each value as that file would have it:
	// {"maxmemory-policy": "allkeys-lru"}. All others have the server's defaults.
	Settings map[string]string
	// Memory limits the container, in bytes. The default is 1 GiB under Start, and 2 GiB
	// under New, where the tests that share the container share the limit.
	Memory int64
	// Engine defaults to the one that the environment selects.
	Engine *docker.Engine
}

// Handle is a test's server. Its URL has the form redis://:password@host:port.
type Handle = service.Handle

// New gives the test a new server process in a shared container, in milliseconds.
func New(t testing.TB, o Options) *Handle {
	t.Helper()
	return service.New(t, o.describe(t))
}

// Start gives the test a container of its own, which it may pause or restart.
func Start(t testing.TB, o Options) *Handle {
	t.Helper()
	return service.Start(t, o.describe(t))
}

// reserved lists the directives on which reaching the server, and keeping tests apart, depend.
var reserved = []string{"bind", "daemonize", "dir", "port", "requirepass", "unixsocket"}

const connectScript = `shift; REDISCLI_AUTH=$ZUKHRUF_PASSWORD exec "$(command -v redis-cli || echo valkey-cli)" -p "$ZUKHRUF_PORT" "$@"`

func (o Options) describe(t testing.TB) service.Options {
	t.Helper()
	var settings strings.Builder
	for _, name := range slices.Sorted(maps.Keys(o.Settings)) {
		value := cmp.Or(o.Settings[name], `""`)
		if slices.Contains(reserved, strings.ToLower(name)) {
			t.Fatalf("redis: Options.Settings cannot set %s, which the fixture chooses", name)
		} else if name == "" || strings.ContainsAny(name, " \t\r\n#") || strings.ContainsAny(value, "\r\n") {
			t.Fatalf("redis: Options.Settings has %q: %q, which is not a directive and one line of arguments", name, value)
		}
		fmt.Fprintln(&settings, name, value)
	}
	return service.Options{
		Kind: "redis", Engine: o.Engine, ConnectScript: connectScript,
		Server: docker.Options{
			Image: cmp.Or(o.Image, DefaultImage), Command: []string{service.ConfigFile}, Port: 6379, Memory: o.Memory, Local: o.local(),
		},
		PerTest: &service.PerTest{
			Config: func(host, port, password string) string {
				return fmt.Sprintf("%sbind %s\nport %s\nrequirepass %s\n", &settings, host, port, password)
			},
			URL: func(addr, password string) *url.URL {
				return &url.URL{Scheme: "redis", User: url.UserPassword("", password), Host: addr}
			},
			Ready: ping,
		},
	}
}

// local says which installed program can stand in for the image. With no Image, either can.
func (o Options) local() *docker.Local {
	l := &docker.Local{Programs: []string{"redis-server"}, Images: []string{"redis", "valkey/valkey"}, Script: `exec "$0" "$@"`}
	if o.Image == "" {
		l.Programs, l.AnyVersion = append(l.Programs, "valkey-server"), true
	} else if strings.Contains(o.Image, "valkey/valkey") {
		l.Programs = []string{"valkey-server"}
	} else {
		l.Product = "Redis" // Valkey also installs itself as redis-server
	}
	return l
}

func ping(conn net.Conn, password string) error {
	if _, err := fmt.Fprintf(conn, "AUTH %s\r\nPING\r\n", password); err != nil {
		return err
	}
	replies := bufio.NewReader(conn)
	for _, want := range []string{"+OK\r\n", "+PONG\r\n"} {
		if got, err := replies.ReadString('\n'); err != nil {
			return err
		} else if got != want {
			return fmt.Errorf("the server answered %q", strings.TrimSpace(got))
		}
	}
	return nil
}
