//go:build engine && testbed

package enginetests_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// greeter returns the loopback address of a server in this process.
func greeter(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "hello from the test")
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func fetch(addr string) docker.Options {
	return docker.Options{Image: busybox, Command: []string{"wget", "-q", "-O-", "http://" + addr + "/"}}
}

func wantGreeting(t testing.TB, e *docker.Engine, o docker.Options) {
	t.Helper()
	if got := e.Run(t, o); got != "hello from the test" {
		t.Errorf("the container read %q", got)
	}
}

func onHostNetwork(r *container.CreateRequest) { r.HostConfig.NetworkMode = "host" }

func TestContainersReachAnExposedServerUntilTheTestEnds(t *testing.T) {
	t.Parallel()
	for name, host := range map[string]string{"local": localHost(), "ssh": startSSHD(t, "GatewayPorts clientspecified").url()} {
		var addr string
		t.Run(name, func(t *testing.T) {
			e := docker.At(t, host)
			addr = e.Expose(t, greeter(t))
			o := fetch(addr)
			wantGreeting(t, e, o)
			o.Networks = []docker.Link{{Network: e.Network(t).Name}}
			wantGreeting(t, e, o)
			if _, port, _ := net.SplitHostPort(addr); refuses("127.0.0.1:"+port) != nil {
				t.Error("it listens on more addresses than the containers need")
			}
		})
		expect.Eventually(t, func() error { return refuses(addr) })
	}
}

func refuses(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil
	}
	conn.Close()
	return &net.AddrError{Err: "still accepts connections", Addr: addr}
}

func TestExposeNamesTheSSHDSettingThatItNeeds(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"GatewayPorts no":          "GatewayPorts clientspecified",
		"GatewayPorts yes":         "whole network",
		"AllowTcpForwarding local": "AllowTcpForwarding",
	} {
		e := docker.At(t, startSSHD(t, setting).url())
		spytest.Fails(t, func(t testing.TB) { e.Expose(t, greeter(t)) }, want)
	}
}

func TestExposeRefusesWhatIsNoAddress(t *testing.T) {
	t.Parallel()
	for _, addr := range []string{"", "8080", "127.0.0.1:0", "http://127.0.0.1:8080", "127.0.0.1:65536"} {
		spytest.Fails(t, func(t testing.TB) { docker.At(t, localHost()).Expose(t, addr) }, "not the address of a server")
	}
}
