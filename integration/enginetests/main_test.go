//go:build engine && testbed

package enginetests_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

const (
	busybox = "busybox:latest"
	// Set by the first process, for its children.
	socketVariable = "ENGINETESTS_SOCKET"
	loginsVariable = "ENGINETESTS_LOGINS"
)

// TestMain's leak check has no ignore list, though the SSH logins are still open.
func TestMain(m *testing.M) {
	cleanup := func() {}
	if os.Getenv(socketVariable) == "" {
		host, err := exec.Command("../../scripts/testbed", "host").Output()
		if err == nil {
			os.Setenv(socketVariable, strings.TrimSpace(string(host)))
			cleanup, err = interposeSSH()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	status := leaktest.Run(m.Run)
	cleanup()
	os.Exit(status)
}

// localHost is the testbed's Docker engine, whatever DOCKER_HOST selects.
func localHost() string { return os.Getenv(socketVariable) }

func fromTestbed(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf(`%s is not set: run eval "$(scripts/testbed up)"`, variable)
	}
	return value
}

// witness is an independent client of the testbed's engine.
func witness(t testing.TB) *client.Client {
	api := expect.Value(client.New(client.WithHost(localHost())))(t)
	t.Cleanup(func() { api.Close() })
	return api
}

// website is a server whose page says text.
func website(text string) docker.Options {
	return docker.Options{
		Image: busybox, Port: 80, Command: []string{"httpd", "-f", "-h", "/site"},
		Files: []docker.File{{Target: "/site/index.html", Content: []byte(text)}},
	}
}

func get(addr string) (string, error) {
	c := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}
	reply, err := c.Get("http://" + addr + "/")
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	return string(page), err
}

// exercise uses each kind of connection: plain calls, a hijacked one that is
// half closed, and a published port.
func exercise(t testing.TB, e *docker.Engine) *docker.Service {
	t.Helper()
	s := e.Serve(t, website(t.Name()))
	if page := expect.Value(get(s.Addr()))(t); page != t.Name() {
		t.Fatalf("the page says %q, want %q", page, t.Name())
	}
	cat := s.Command(t.Context(), "cat")
	cat.Stdin = strings.NewReader("there and back")
	if echo := expect.Value(cat.Output())(t); string(echo) != "there and back" {
		t.Fatalf("cat printed %q", echo)
	}
	return s
}
