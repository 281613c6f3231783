//go:build unix

package engine

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnEngineIsAbsentOnlyIfNothingListensAtItsSocket(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "zk") // t.TempDir is too long for a socket on macOS
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "docker.sock")
	ep := Endpoint{Host: "unix://" + socket}
	if !ep.absent() {
		t.Error("a missing socket counts as an engine")
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	if ep.absent() {
		t.Error("a socket that listens counts as no engine")
	}
	listener.SetUnlinkOnClose(false)
	if listener.Close(); !ep.absent() {
		t.Error("the socket of a stopped engine counts as an engine")
	}
}

func TestAChosenEngineIsNeverReplacedByTheLocalOne(t *testing.T) {
	dead := "unix://" + filepath.Join(t.TempDir(), "none.sock")
	t.Setenv("DOCKER_HOST", dead)
	for choice, want := range map[string]string{"": dead, "docker": dead, "local": "local://"} {
		t.Setenv(ChoiceVariable, choice)
		if ep, _, err := SelectForServers(); err != nil || !strings.HasPrefix(ep.Host, want) {
			t.Errorf("with %s=%s, got %s and %v, want %s", ChoiceVariable, choice, ep.Host, err, want)
		}
	}
	t.Setenv(ChoiceVariable, "Local")
	if _, _, err := SelectForServers(); err == nil || !strings.Contains(err.Error(), "ZUKHRUF_TESTING_ENGINE=Local: give docker, local or kubernetes") {
		t.Errorf("an unknown choice gives %v", err)
	}
}
