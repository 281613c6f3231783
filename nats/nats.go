// Package nats gives each test a NATS server of its own, with JetStream. Subjects,
// streams and buckets are all the test's, so they need no prefix. It links no NATS
// client: give [Handle].URL to the one you use.
package nats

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
const DefaultImage = "nats:2-alpine"

// Options describes the server. The zero value works.
type Options struct {
	// Image is a nats image. For New it needs a shell, which only the tags that end in
	// "alpine" have.
	Image string
	// Settings are top-level entries of the server's configuration file, each value as that
	// file would have it: {"max_payload": "8MB", "jetstream": "{domain: hub}"}.
	Settings map[string]string
	// Memory limits the container, in bytes. The default is 1 GiB under Start, and 2 GiB
	// under New, where the tests that share the container share the limit.
	Memory int64
	// Engine defaults to the one that the environment selects.
	Engine *docker.Engine
}

// Handle is a test's server. Its URL has the form nats://user:password@host:port.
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

const user = "zukhruf"

// reserved lists the entries on which reaching the server, and keeping tests apart, depend.
var reserved = []string{"authorization", "host", "listen", "net", "port", "store_dir", "storedir"}

func (o Options) describe(t testing.TB) service.Options {
	t.Helper()
	var settings strings.Builder
	for _, name := range slices.Sorted(maps.Keys(o.Settings)) {
		if slices.Contains(reserved, strings.ToLower(name)) {
			t.Fatalf("nats: Options.Settings cannot set %s, which the fixture chooses", name)
		}
		fmt.Fprintf(&settings, "%q: %s\n", name, cmp.Or(o.Settings[name], `""`))
	}
	// The server refuses a second store_dir in the file, so no setting can make two tests share a store.
	command := []string{"--config", service.ConfigFile, "--jetstream", "--store_dir", "."}
	return service.Options{
		Kind: "nats", Engine: o.Engine,
		Server: docker.Options{
			Image: cmp.Or(o.Image, DefaultImage), Command: command, Port: 4222, Memory: o.Memory,
			Local: &docker.Local{Programs: []string{"nats-server"}, Images: []string{"nats"}, AnyVersion: o.Image == "", Script: `exec "$0" "$@"`},
		},
		PerTest: &service.PerTest{
			Config: func(host, port, password string) string {
				return fmt.Sprintf("%shost: %q\nport: %s\nauthorization: {users: [{user: %q, password: %q}]}\n", &settings, host, port, user, password)
			},
			URL: func(addr, password string) *url.URL {
				return &url.URL{Scheme: "nats", User: url.UserPassword(user, password), Host: addr}
			},
			Ready: ping,
		},
	}
}

// ping logs in. The server starts JetStream before it listens, so that is ready too.
func ping(conn net.Conn, password string) error {
	replies := bufio.NewReader(conn)
	if _, err := replies.ReadString('\n'); err != nil { // the server's INFO
		return err
	}
	if _, err := fmt.Fprintf(conn, `CONNECT {"verbose":false,"user":%q,"pass":%q}`+"\r\nPING\r\n", user, password); err != nil {
		return err
	}
	reply, err := replies.ReadString('\n')
	if err == nil && reply != "PONG\r\n" {
		err = fmt.Errorf("the server answered %q", strings.TrimSpace(reply))
	}
	return err
}
