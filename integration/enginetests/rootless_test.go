//go:build engine && testbed

package enginetests_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// describedAs returns the address of the testbed's engine behind a proxy that
// changes these fields of what it says of itself.
func describedAs(t *testing.T, fields map[string]any) string {
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		Transport: &http.Transport{IdleConnTimeout: 1, DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", strings.TrimPrefix(localHost(), "unix://"))
		}},
		ModifyResponse: func(reply *http.Response) error {
			if !strings.HasSuffix(reply.Request.URL.Path, "/info") {
				return nil
			}
			defer reply.Body.Close()
			var info map[string]any
			if err := json.NewDecoder(reply.Body).Decode(&info); err != nil {
				return err
			}
			for name, value := range fields {
				info[name] = value
			}
			body, err := json.Marshal(info)
			reply.Body = io.NopCloser(bytes.NewReader(body))
			reply.Header.Del("Content-Length")
			return err
		},
	})
	server.Listener.Close()
	server.Listener = expect.Value(net.Listen("unix", t.TempDir()+"/s"))(t)
	server.Start()
	t.Cleanup(server.Close)
	return "unix://" + server.Listener.Addr().String()
}

func TestAnEngineThatCannotLimitGetsNoDefaultLimits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		info   map[string]any
		memory int64
	}{
		{map[string]any{"CgroupDriver": "none"}, 0},                            // rootless, on cgroup v1
		{map[string]any{"CpuCfsQuota": false, "CpuCfsPeriod": false}, 1 << 30}, // systemd delegates memory only
	} {
		s := docker.At(t, describedAs(t, c.info)).Start(t, docker.Options{Image: busybox, Command: []string{"true"}})
		if got := expect.Value(s.Inspect(t.Context()))(t).HostConfig; got.Memory != c.memory || got.NanoCPUs != 0 {
			t.Errorf("with %v the limits are %d bytes and %d nano-CPUs", c.info, got.Memory, got.NanoCPUs)
		}
	}
}

func TestExposeFailsWhereNoRouteIsKnown(t *testing.T) {
	t.Parallel()
	e := docker.At(t, describedAs(t, map[string]any{"Name": "elsewhere"}))
	spytest.Fails(t, func(t testing.TB) { e.Expose(t, greeter(t)) }, `"elsewhere"`, "no route to this process")
}
