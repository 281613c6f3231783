//go:build engine && testbed

package enginetests_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine/ssh"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

var dedicated = flag.Int("dedicated", 4, "how many of the 50 parallel acquisitions over SSH start a container of their own")

const required = "Docker is required for container-backed tests"

func TestTheTestbedsSSHHostWorksSilently(t *testing.T) {
	t.Parallel()
	childtest.Silent(t, childtest.Command(t, func(t *testing.T) {
		exercise(t, docker.At(t, fromTestbed(t, "ZUKHRUF_TESTBED_SSH_HOST")))
	}))
}

// together runs n tests at once, whatever -parallel is.
func together(t *testing.T, n int, test func(t *testing.T, i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { t.Run(fmt.Sprint(i), func(t *testing.T) { test(t, i) }) })
	}
	wg.Wait()
}

func sharedWebsite(t *testing.T) docker.Options {
	o := website(run.RandomID())
	s := docker.At(t, localHost()).Reuse(t, o)
	t.Cleanup(func() { expect.NoError(t, s.Remove(context.Background())) })
	return o
}

func TestFiftyParallelAcquisitionsShareOneLogin(t *testing.T) {
	t.Parallel()
	h, shared := startSSHD(t), sharedWebsite(t)
	together(t, 50, func(t *testing.T, i int) {
		e := docker.At(t, h.url())
		expect.NoError(t, e.Directory(t).WriteFile(t.Context(), "file", nil, 0))
		if i < *dedicated {
			exercise(t, e)
		} else if page := expect.Value(get(e.Reuse(t, shared).Addr()))(t); page != string(shared.Files[0].Content) {
			t.Errorf("the page says %q", page)
		}
	})
	if runs := h.runs(t); len(runs) != 1 {
		t.Errorf("ssh ran %d times, want once", len(runs))
	}
}

func TestStreamsBeyondMaxSessionsGetFurtherLogins(t *testing.T) {
	t.Parallel()
	h := startSSHD(t, "AllowStreamLocalForwarding no", "MaxSessions 3")
	s := exercise(t, docker.At(t, h.url()))
	// Each command ends only when all have begun.
	const streams = 7
	together(t, streams, func(t *testing.T, i int) {
		expect.Value(s.Exec(t.Context(), "sh", "-c", fmt.Sprintf("touch /tmp/%d; until [ $(ls /tmp | wc -l) = %d ]; do sleep 0.1; done", i, streams)))(t)
	})
	if runs := h.runs(t); len(runs) < 3 || len(runs) > streams {
		t.Errorf("ssh ran %d times for %d streams at 3 a login", len(runs), streams)
	}
}

func TestALoginThatMayOnlyDialTheEngineStillRunsContainers(t *testing.T) {
	t.Parallel()
	e := docker.At(t, startSSHD(t, "DisableForwarding yes", "ForceCommand docker system dial-stdio").url())
	if got := e.Run(t, docker.Options{Image: busybox, Command: []string{"echo", "far"}}); got != "far" {
		t.Errorf("the container printed %q", got)
	}
	if log := spytest.Fails(t, func(t testing.TB) { e.Directory(t) }, "cannot run sh"); strings.Contains(log, "cleaning up") {
		t.Errorf("a directory that was never made stays in the record:\n%s", log)
	}
}

func TestForbiddenPortForwardingIsNamed(t *testing.T) {
	t.Parallel()
	e := docker.At(t, startSSHD(t, "AllowTcpForwarding no").url())
	spytest.Fails(t, func(t testing.TB) { e.Serve(t, website("")) }, "forbids port forwarding", "ZUKHRUF_TESTING_HOST")
}

func TestTheURLCanNameTheEnginesSocket(t *testing.T) {
	t.Parallel()
	socket := strings.TrimPrefix(localHost(), "unix://")
	for _, forwarding := range []string{"yes", "no"} {
		h := startSSHD(t, "AllowStreamLocalForwarding "+forwarding, "SetEnv HOME=/nonexistent DOCKER_HOST=unix:///nonexistent PATH="+os.Getenv("PATH"))
		docker.At(t, h.url()+socket).Volume(t)
		spytest.Fails(t, func(t testing.TB) { docker.At(t, h.url()) }, required, "dial-stdio", "/nonexistent")
	}
}

// These characters have meanings on ssh's command line. The host's docker cannot
// parse such a name, so only a forward can reach the engine.
func TestAnEnginesSocketMayHaveAnyName(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), `a:b ${HOME}[%d]\c`)
	expect.NoError(t, os.Symlink(strings.TrimPrefix(localHost(), "unix://"), socket))
	host := expect.Value(ssh.New(startSSHD(t).url() + (&url.URL{Path: socket}).EscapedPath()))(t)
	defer host.Close()
	expect.NoError(t, host.PingEngine(t.Context()))
}

// With no socket forwarding, the first forward makes a trial connection.
func TestAForwardReachesAServerThatNeverHangsUp(t *testing.T) {
	t.Parallel()
	host := expect.Value(ssh.New(startSSHD(t, "AllowStreamLocalForwarding no").url()))(t)
	defer host.Close()
	server := expect.Value(net.Listen("tcp4", "127.0.0.1:0"))(t)
	defer server.Close()

	f := expect.Value(host.Forward(t.Context(), netip.MustParseAddrPort(server.Addr().String())))(t)
	defer expect.Value(server.Accept())(t).Close()
	client := expect.Value(net.Dial("tcp", f.Addr.String()))(t)
	defer client.Close()
	conn := expect.Value(server.Accept())(t)
	expect.Value(io.WriteString(conn, "hello"))(t)
	expect.NoError(t, conn.Close())
	if got := string(expect.Value(io.ReadAll(client))(t)); got != "hello" {
		t.Errorf("the client read %q", got)
	}
}

func TestAHostWithNoDockerSaysSoAndKeepsNoLogin(t *testing.T) {
	t.Parallel()
	h := startSSHD(t, "SetEnv HOME=/nonexistent PATH=/nonexistent")
	spytest.Fails(t, func(t testing.TB) { docker.At(t, h.url()) }, required, h.url(), "docker: command not found")
	expect.Eventually(t, h.runs(t)[0].leftNothing)
}

func TestAnUnknownHostKeyIsRefusedAsSSHWould(t *testing.T) {
	t.Parallel()
	h := startSSHD(t)
	write(t, h.file("known"), "")
	spytest.Fails(t, func(t testing.TB) { docker.At(t, h.url()) }, required, "Host key verification failed", "exit status 255")
	expect.Eventually(t, h.runs(t)[0].leftNothing)
}

func TestDisconnectClosesOnlyItsOwnForward(t *testing.T) {
	t.Parallel()
	e, shared := docker.At(t, startSSHD(t).url()), sharedWebsite(t)
	first, second := e.Reuse(t, shared), e.Reuse(t, shared)
	expect.NoError(t, first.Disconnect(t.Context()))
	expect.NoError(t, first.Disconnect(t.Context()))
	if conn, err := net.Dial("tcp", first.Addr()); err == nil {
		conn.Close()
		t.Error("the closed forward still accepts connections")
	}
	expect.Value(get(second.Addr()))(t)
}

// With this many, some are all but sure to pick the same port.
func TestForwardsToOneTargetNeverShareAPort(t *testing.T) {
	t.Parallel()
	host := expect.Value(ssh.New(startSSHD(t).url()))(t)
	defer host.Close()
	server := httptest.NewServer(nil)
	defer server.Close()
	target := netip.MustParseAddrPort(server.Listener.Addr().String())
	var ports sync.Map
	var all errgroup.Group
	all.SetLimit(32)
	for range 400 {
		all.Go(func() error {
			f, err := host.Reverse(t.Context(), target.Addr(), target)
			if err != nil {
				return err
			}
			if _, shared := ports.LoadOrStore(f.Addr, true); shared {
				return fmt.Errorf("two forwards listen at %s", f.Addr)
			}
			return nil
		})
	}
	expect.NoError(t, all.Wait())
}

func TestUDPOverSSHIsRefusedByName(t *testing.T) {
	t.Parallel()
	e, o := docker.At(t, startSSHD(t).url()), website("")
	o.Ports = []string{"53/udp"}
	spytest.Fails(t, func(t testing.TB) { e.Serve(t, o) }, "53/udp", "SSH cannot forward UDP")
}

func TestTheHostOverrideBypassesForwards(t *testing.T) {
	t.Setenv("ZUKHRUF_TESTING_HOST", "localhost")
	e, o := docker.At(t, startSSHD(t).url()), website("direct")
	o.Ports = []string{"53/udp"}
	s := e.Serve(t, o)
	expect.NoError(t, s.Disconnect(t.Context()))
	expect.Value(get(s.Addr()))(t)
}

func TestAWaitEndsAtOnceWhenSSHDies(t *testing.T) {
	t.Parallel()
	h, o := startSSHD(t), website("")
	kill := sync.OnceFunc(func() { h.kill(t) })
	o.ReadyTimeout = time.Hour
	o.Ready = func(_ context.Context, s *docker.Service) error {
		kill()
		_, err := get(s.Addr())
		return err
	}
	spytest.Fails(t, func(t testing.TB) { docker.At(t, h.url()).Serve(t, o) }, "did not become ready", "SSH connection was lost")
}
