//go:build engine || supervised

// Package containers shows services, networks and volumes on a real engine:
//
//	go run ./cmd/zukhruf-docker-tests ./examples/containers
package containers

import (
	"io"
	"net/http"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
)

func site() docker.Options {
	return docker.Options{
		Image:   "busybox",
		Command: []string{"httpd", "-f", "-p", "8080", "-h", "/www"},
		Files:   []docker.File{{Target: "/www/index.html", Content: []byte("hello")}},
		Port:    8080,
		Ready:   docker.ReadyHTTP("/"),
	}
}

func TestReachAServiceFromTheTest(t *testing.T) {
	t.Parallel()
	web := docker.Default(t).Serve(t, site())
	reply, err := http.Get("http://" + web.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body, _ := io.ReadAll(reply.Body); string(body) != "hello" {
		t.Errorf("got %q, want hello", body)
	}
}

func TestReachAServiceFromAnotherContainer(t *testing.T) {
	t.Parallel()
	engine := docker.Default(t)
	network := engine.Network(t)
	web := site()
	web.Networks = []docker.Link{{Network: network.Name, Aliases: []string{"web"}}}
	engine.Serve(t, web)

	got := engine.Run(t, docker.Options{
		Image:    "busybox",
		Command:  []string{"wget", "-qO-", "http://web:8080"},
		Networks: []docker.Link{{Network: network.Name}},
	})
	if got != "hello" {
		t.Errorf("got %q, want hello", got)
	}
}

func TestShareAVolume(t *testing.T) {
	t.Parallel()
	engine := docker.Default(t)
	mounts := []docker.Mount{{Source: engine.Volume(t).Name, Target: "/data"}}
	engine.Run(t, docker.Options{Image: "busybox", Mounts: mounts, Command: []string{"touch", "/data/lock"}})
	if got := engine.Run(t, docker.Options{Image: "busybox", Mounts: mounts, Command: []string{"ls", "/data"}}); got != "lock" {
		t.Errorf("got %q, want lock", got)
	}
}
