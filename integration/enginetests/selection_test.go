//go:build engine && testbed

package enginetests_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// freshCLI gives the test a Docker CLI that has never been configured.
func freshCLI(t *testing.T) (dir string) {
	for _, variable := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_AUTH_CONFIG"} {
		t.Setenv(variable, "")
	}
	dir = t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	return dir
}

func cli(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("docker", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("docker %q: %v\n%s", args, err, output)
	}
	return string(output)
}

func TestTLSIsConfiguredByTheCLIsVariables(t *testing.T) {
	freshCLI(t)
	certs := fromTestbed(t, "ZUKHRUF_TESTBED_TLS_CERTS")
	t.Setenv("DOCKER_HOST", fromTestbed(t, "ZUKHRUF_TESTBED_TLS_HOST"))
	fails := func(want string) {
		t.Helper()
		spytest.Fails(t, func(t testing.TB) { docker.Default(t) }, required, want)
	}
	fails("HTTPS server")

	partial := t.TempDir()
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	t.Setenv("DOCKER_CERT_PATH", partial)
	fails("has no ca.pem")
	expect.NoError(t, os.Symlink(certs+"/cert.pem", partial+"/ca.pem"))
	fails("unknown authority")

	t.Setenv("DOCKER_CERT_PATH", certs)
	if on := publishedOn(t, exercise(t, docker.Default(t))); on != "127.0.0.1" {
		t.Errorf("the port is published on %s", on)
	}
}

func TestTheEngineIsTheOneThatTheRealCLISelects(t *testing.T) {
	freshCLI(t)
	cli(t, "context", "create", "socket", "--docker", "host="+localHost())
	cli(t, "context", "create", "far", "--docker", "host="+fromTestbed(t, "ZUKHRUF_TESTBED_SSH_HOST"))
	cli(t, "context", "create", "secure", "--docker", fmt.Sprintf("host=%s,ca=%[2]s/ca.pem,cert=%[2]s/cert.pem,key=%[2]s/key.pem",
		fromTestbed(t, "ZUKHRUF_TESTBED_TLS_HOST"), fromTestbed(t, "ZUKHRUF_TESTBED_TLS_CERTS")))
	dead := "unix://" + t.TempDir() + "/none"
	cli(t, "context", "create", "dead", "--docker", "host="+dead)
	agrees := func() {
		t.Helper()
		ours, _, err := engine.Select()
		expect.NoError(t, err)
		if theirs := cli(t, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"); ours.Host+"\n" != theirs {
			t.Fatalf("we select %s, and the CLI %s", ours.Host, theirs)
		}
	}
	agrees()
	for _, name := range []string{"socket", "far", "secure"} {
		cli(t, "context", "use", name)
		agrees()
		docker.Default(t).Volume(t)
	}

	t.Setenv("DOCKER_CONTEXT", "dead")
	agrees()
	spytest.Fails(t, func(t testing.TB) { docker.Default(t) }, required, dead)
	t.Setenv("DOCKER_CONTEXT", "unknown")
	spytest.Fails(t, func(t testing.TB) { docker.Default(t) }, required, `"unknown"`)
	t.Setenv("DOCKER_HOST", localHost())
	agrees()
}
