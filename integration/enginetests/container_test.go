//go:build engine && testbed

package enginetests_test

import (
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

const insideVariable = "ENGINETESTS_INSIDE"

// inContainer runs the calling test again in a container, where it calls body.
func inContainer(t *testing.T, options func(*docker.Engine) docker.Options, body func(e *docker.Engine)) {
	if os.Getenv(insideVariable) != "" {
		body(docker.Default(t))
		return
	}
	t.Parallel()
	e := docker.At(t, localHost())
	o := options(e)
	o.Image, o.CPUs, o.Command = busybox, docker.Unlimited, []string{"/test", "-test.v", "-test.run=^" + t.Name() + "$"}
	o.Env[insideVariable], o.Env[socketVariable], o.Env["GORACE"] = "1", "none", "atexit_sleep_ms=0"
	// The test binary may be linked to this machine's C library.
	o.Mounts = append(o.Mounts, docker.Mount{Source: expect.Value(os.Executable())(t), Target: "/test", ReadOnly: true})
	for _, dir := range []string{"/lib", "/lib64"} {
		if absent(dir) != nil {
			o.Mounts = append(o.Mounts, docker.Mount{Source: dir, Target: dir, ReadOnly: true})
		}
	}
	if output := e.Run(t, o); !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Errorf("the test did not run in the container:\n%s", output)
	}
}

func publishedOn(t testing.TB, s *docker.Service) string {
	for _, bindings := range expect.Value(s.Inspect(t.Context()))(t).NetworkSettings.Ports {
		return bindings[0].HostIP.String()
	}
	return ""
}

func TestATestInAContainerUsesTheMountedSocket(t *testing.T) {
	inContainer(t, func(*docker.Engine) docker.Options {
		return docker.Options{
			Hostname: "not-the-id", Env: map[string]string{},
			Mounts: []docker.Mount{{Source: strings.TrimPrefix(localHost(), "unix://"), Target: "/var/run/docker.sock"}},
		}
	}, func(e *docker.Engine) {
		s := exercise(t, e)
		if on := publishedOn(t, s); on != s.Host || on == "127.0.0.1" {
			t.Errorf("the port is published on %s and reached at %s, want the gateway for both", on, s.Host)
		}
		wantGreeting(t, e, fetch(e.Expose(t, greeter(t))))
		spytest.Fails(t, func(t testing.TB) { e.Directory(t) }, "Engine.Directory cannot write")
	})
}

// As in Docker-in-Docker, the engine is another host on the container's network.
func TestATestInAContainerUsesAnEngineBesideIt(t *testing.T) {
	inContainer(t, func(e *docker.Engine) docker.Options {
		engine := e.Expose(t, strings.TrimPrefix(fromTestbed(t, "ZUKHRUF_TESTBED_TLS_HOST"), "tcp://"))
		return docker.Options{
			// The engine's certificate does not name that address.
			Env:    map[string]string{"DOCKER_HOST": "tcp://" + engine, "DOCKER_TLS": "1", "DOCKER_CERT_PATH": "/certs"},
			Mounts: []docker.Mount{{Source: fromTestbed(t, "ZUKHRUF_TESTBED_TLS_CERTS"), Target: "/certs", ReadOnly: true}},
		}
	}, func(e *docker.Engine) {
		s := exercise(t, e)
		if !strings.HasPrefix(os.Getenv("DOCKER_HOST"), "tcp://"+s.Host+":") {
			t.Errorf("the port is reached at %s, want the engine's host", s.Host)
		}
		// There the engine's containers come from its address. Here only those on its own network do.
		o := fetch(e.Expose(t, greeter(t)))
		spytest.Fails(t, func(t testing.TB) { e.Run(t, o) }, "wget")
		o.Edit = onHostNetwork
		wantGreeting(t, e, o)
		spytest.Fails(t, func(t testing.TB) { e.Directory(t) }, "Engine.Directory cannot write")
	})
}

func TestTheHostOverrideSaysWherePortsAreReached(t *testing.T) {
	e := docker.At(t, localHost())
	gateway, _, _ := strings.Cut(e.Expose(t, greeter(t)), ":")
	t.Setenv("ZUKHRUF_TESTING_HOST", gateway)
	if s := exercise(t, e); s.Host != gateway || publishedOn(t, s) != "0.0.0.0" {
		t.Errorf("the port is published on %s and reached at %s", publishedOn(t, s), s.Host)
	}
	t.Setenv("ZUKHRUF_TESTING_HOST", "tcp://docker:2375")
	spytest.Fails(t, func(t testing.TB) { e.Serve(t, website("")) }, "ZUKHRUF_TESTING_HOST", "no scheme and no port")
}
