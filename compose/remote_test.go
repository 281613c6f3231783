//go:build engine && testbed

package compose_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zukhruf-testing/zukhruf/compose"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTheStackGoesToTheGivenEngineWhicheverTheCLIWouldChoose(t *testing.T) {
	ssh := docker.At(t, os.Getenv("ZUKHRUF_TESTBED_SSH_HOST"))
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	t.Setenv("DOCKER_CERT_PATH", os.Getenv("ZUKHRUF_TESTBED_TLS_CERTS"))
	tls := docker.At(t, os.Getenv("ZUKHRUF_TESTBED_TLS_HOST"))
	t.Setenv("DOCKER_CERT_PATH", t.TempDir())
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
	t.Setenv("DOCKER_CONTEXT", "none")
	t.Setenv("BUILDX_BUILDER", "none")
	path := project(t, map[string]string{
		"Dockerfile":   "FROM busybox:latest\nCOPY <<EOF /www/index.html\nbuilt\nEOF",
		"compose.yaml": "services: {web: {build: ., command: httpd -f -h /www, ports: ['80:80']}}",
	})
	for name, e := range map[string]*docker.Engine{"ssh": ssh, "tls": tls} {
		t.Run(name, func(t *testing.T) {
			s := compose.Up(t, compose.Options{Files: []string{path}, Engine: e})
			expect.Equal(t, "the page", get(t, expect.Value(s.Service("web"))(t).Addr()), "built")
		})
	}
}
