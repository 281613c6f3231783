//go:build engine

// These tests use docker.Engine.Lease as another package would. The server is
// BusyBox's httpd, and a test's part of it is a folder.
package lease_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/cli"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

// markVariable tells a child process which server its parent has chosen.
const markVariable = "LEASE_TEST_MARK"

func TestMain(m *testing.M) { leaktest.Main(m) }

// folderCGI makes the folder that a POST names, and removes the one that a DELETE names.
const folderCGI = `#!/bin/sh
case $REQUEST_METHOD in
POST) mkdir "/site/parts/$QUERY_STRING" && echo "$QUERY_STRING" >"/site/parts/$QUERY_STRING/index.html" ;;
DELETE) rm -r "/site/parts/$QUERY_STRING" ;;
esac && printf 'Content-Type: text/plain\r\n\r\n' || printf 'Status: 500\r\n\r\n'
`

// folders describes the server with this mark. It does not run as root, and as
// the first process of a container it would ignore SIGTERM. The script has a quote,
// and relies on the container's variables and working directory.
func folders(mark string) docker.LeaseOptions {
	return docker.LeaseOptions{
		Kind: "folder",
		Server: docker.Options{
			Image: "busybox:latest", Command: []string{"httpd", "-f", "-p", "8080", "-h", "/site"}, Port: 8080,
			User: "1234:1234", WorkDir: "/site", Env: map[string]string{"PARTS": "parts", "MARK": mark},
			Tmpfs: map[string]string{"/site/parts": "mode=1777"},
			Files: []docker.File{{Target: "/site/cgi-bin/folder", Content: []byte(folderCGI), Mode: 0o755}},
		},
		Create: func(ctx context.Context, l *docker.Lease) (string, error) {
			_, err := request(ctx, http.MethodPost, "http://"+l.Server.Addr()+"/cgi-bin/folder?"+l.Name)
			return pageOf(l), err
		},
		DropScript: `[ ! -e "$PARTS/$1/stuck" ] || { echo 'it is stuck'; exit 3; }; rm -rf "${PARTS:?}/$1"`,
	}
}

func dropByHTTP(ctx context.Context, l *docker.Lease) error {
	_, err := request(ctx, http.MethodDelete, "http://"+l.Server.Addr()+"/cgi-bin/folder?"+l.Name)
	return err
}

// privateFolders describes a server that no other test uses, and removes it when
// the test ends. It returns the variable by which a child finds the same server.
func privateFolders(t *testing.T) (o docker.LeaseOptions, env string) {
	mark := run.RandomID()
	o = folders(mark)
	o.Server.Started = func(_ context.Context, s *docker.Service) error {
		started.Store(s.ID, mark)
		return nil
	}
	e := engine.Of(docker.Default(t))
	t.Cleanup(func() {
		for id, owner := range started.Range {
			if owner == mark {
				expect.NoError(t, e.RemoveContainer(context.Background(), id.(string)))
			}
		}
	})
	return o, markVariable + "=" + mark
}

// started has the mark of each server that this process has found, by its id.
var started sync.Map

// parentsFolders is the server of privateFolders, in a child process.
func parentsFolders() docker.LeaseOptions { return folders(os.Getenv(markVariable)) }

func pageOf(l *docker.Lease) string { return "http://" + l.Server.Addr() + "/parts/" + l.Name + "/" }

func request(ctx context.Context, method, url string) (string, error) {
	r, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return "", err
	}
	r.Close = true
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s %s: %s", method, url, reply.Status)
	}
	body, err := io.ReadAll(reply.Body)
	return strings.TrimSpace(string(body)), err
}

func sh(t testing.TB, s *docker.Service, script string) string {
	t.Helper()
	output, err := s.Command(context.Background(), "sh", "-c", script).Output()
	expect.NoError(t, err)
	return string(output)
}

// hasParts compares the folders that the server really has with want.
func hasParts(t testing.TB, s *docker.Service, want ...string) error {
	t.Helper()
	if got := strings.Fields(sh(t, s, "ls /site/parts")); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("the server has the parts %q, want %q", got, want)
	}
	return nil
}

// listing is what the reaper, the limit on idle servers and the idle watcher see of a server.
func listing(t testing.TB, id string) []inventory.Database {
	t.Helper()
	servers, err := sharedserver.Servers(context.Background(), engine.Of(docker.Default(t)))
	expect.NoError(t, err)
	i := slices.IndexFunc(servers, func(s sharedserver.Server) bool { return s.ID == id })
	if i < 0 {
		t.Fatalf("%.12s is not among the shared servers", id)
	}
	parts, err := servers[i].Databases(context.Background())
	expect.NoError(t, err)
	return parts
}

// zukhruf runs the command, and returns what it printed. Its status is ignored,
// since other tests' servers may stop while it looks.
func zukhruf(args ...string) string {
	var output strings.Builder
	cli.Main(args, &output, &output)
	return output.String()
}
