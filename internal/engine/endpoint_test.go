package engine_test

import (
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

func TestAHostIsCompletedAsTheCLICompletesIt(t *testing.T) {
	t.Setenv("DOCKER_TLS", "")
	t.Setenv("DOCKER_TLS_VERIFY", "")
	for host, want := range map[string]string{
		"docker":                  "tcp://docker:2375",
		"tcp://:4243":             "tcp://localhost:4243",
		"tcp://[::1]":             "tcp://[::1]:2375",
		" unix:// ":               "unix:///var/run/docker.sock",
		"ssh://me@box:22/run/api": "ssh://me@box:22/run/api",
	} {
		if got, err := engine.FromHost(host); got.Host != want || err != nil {
			t.Errorf("%q is %q, %v; want %q", host, got.Host, err, want)
		}
	}
}

func TestABadHostIsRefusedWithoutShowingAPassword(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"", "http://docker", "tcp://docker:port", "ssh://", "ssh://box?x", "ssh://me:hunter2@box"} {
		if _, err := engine.FromHost(host); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives the error %v", host, err)
		}
	}
}
