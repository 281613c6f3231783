package proxy_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/proxy"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// rig is a proxy in front of a listener, so that a test holds both ends.
type rig struct {
	*proxy.Proxy
	t      testing.TB
	target net.Listener
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func newRig(t testing.TB) *rig {
	target := listen(t)
	return &rig{proxy.Start(t, target.Addr().String()), t, target}
}

func (r *rig) own(conn net.Conn, err error) *net.TCPConn {
	r.t.Helper()
	expect.NoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	expect.NoError(r.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn.(*net.TCPConn)
}

func (r *rig) dial() *net.TCPConn { return r.own(net.Dial("tcp", r.Addr())) }

func (r *rig) connect() (client, server *net.TCPConn) { return r.dial(), r.own(r.target.Accept()) }

func send(t testing.TB, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	expect.NoError(t, err)
}

func receives(t testing.TB, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(conn, got); string(got) != want {
		t.Fatalf("read %q, %v, want %q", got[:n], err, want)
	}
}

func talk(t testing.TB, client, server net.Conn) {
	t.Helper()
	send(t, client, "ping")
	receives(t, server, "ping")
	send(t, server, "pong")
	receives(t, client, "pong")
}

func expectEOF(t testing.TB, conn net.Conn) {
	t.Helper()
	if rest, err := io.ReadAll(conn); err != nil || len(rest) > 0 {
		t.Fatalf("read %q, %v, want EOF", rest, err)
	}
}

// expectReset goes by exclusion, because each system has its own errno.
func expectReset(t testing.TB, conn net.Conn) {
	t.Helper()
	if _, err := io.ReadAll(conn); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want a reset", err)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// pour writes data and half-closes, in the background.
func pour(t testing.TB, conn *net.TCPConn, data []byte) {
	var writer sync.WaitGroup
	writer.Go(func() {
		_, _ = conn.Write(data)
		_ = conn.CloseWrite()
	})
	t.Cleanup(func() { conn.Close(); writer.Wait() })
}

func TestAHalfCloseReachesTheServerAndItsAnswerStillReturns(t *testing.T) {
	t.Parallel()
	client, server := newRig(t).connect()
	data := noise(1, 4<<20)
	pour(t, client, data)
	if got, err := io.ReadAll(server); !bytes.Equal(got, data) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
	send(t, server, "thanks")
	expect.NoError(t, server.Close())
	receives(t, client, "thanks")
	expectEOF(t, client)
}

func TestAServersResetReachesTheClient(t *testing.T) {
	t.Parallel()
	client, server := newRig(t).connect()
	talk(t, client, server)
	expect.NoError(t, server.SetLinger(0), server.Close())
	expectReset(t, client)
}

func TestCutAndResetEndBothSidesAndSpareNewConnections(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range []struct {
		control func(context.Context) error
		expect  func(testing.TB, net.Conn)
	}{{r.Cut, expectEOF}, {r.Reset, expectReset}, {r.Cut, expectEOF}} {
		client, server := r.connect()
		talk(t, client, server)
		expect.NoError(t, c.control(t.Context()))
		c.expect(t, client)
		c.expect(t, server)
	}
}

func TestCutCatchesAConnectionThatWasOnlyJustDialled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for range 30 {
		client := r.dial()
		expect.NoError(t, r.Cut(t.Context()))
		expectEOF(t, client)
	}
}

// Not parallel: a child process that another test is starting holds the
// listener open for a moment.
func TestRefuseFailsDialsUntilHealedOnTheSameAddress(t *testing.T) {
	r := newRig(t)
	for range 3 {
		client := r.dial()
		expect.NoError(t, r.Refuse(t.Context()), r.Refuse(t.Context()))
		if _, err := net.Dial("tcp", r.Addr()); err == nil || !strings.Contains(err.Error(), "refused") {
			t.Fatalf("dialling gave %v", err)
		}
		talk(t, client, r.own(r.target.Accept()))
		expect.NoError(t, r.Reset(t.Context()), r.Heal(t.Context()))
		expectReset(t, client)
	}
}

func TestRetargetMovesOnlyNewConnections(t *testing.T) {
	t.Parallel()
	r, standby := newRig(t), listen(t)
	before := r.dial()
	expect.NoError(t, r.Retarget(t.Context(), standby.Addr().String()))
	talk(t, r.dial(), r.own(standby.Accept()))
	talk(t, before, r.own(r.target.Accept()))
}

func TestTheTestsEndClosesEvenAStalledConnection(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, target: listen(t)}
	var client net.Conn
	t.Run("owner", func(t *testing.T) {
		r.Proxy = proxy.Start(t, r.target.Addr().String())
		client, _ = r.connect()
		expect.NoError(t, r.Stall(t.Context(), proxy.Both))
		send(t, client, "held")
	})
	expectEOF(t, client)
	expect.NoError(t, r.Cleanup(t.Context()))
	if err := r.Heal(t.Context()); err == nil || !strings.Contains(err.Error(), "cleaned up") {
		t.Errorf("healing afterwards gave %v", err)
	}
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	for want, err := range map[string]error{
		"direction":        r.Stall(ctx, 0),
		"delay":            r.Delay(ctx, proxy.Both, -1),
		"rate":             r.Throttle(ctx, proxy.Both, -1),
		"byte count":       r.CutAfter(ctx, proxy.Both, -1),
		"host and port":    r.Retarget(ctx, "http://127.0.0.1:80"),
		"the proxy itself": r.Retarget(ctx, r.Addr()),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to say %q", err, want)
		}
	}
	client, server := r.connect()
	talk(t, client, server)
}

func TestGoTestShowsAnUnreachableTargetAndABadOne(t *testing.T) {
	t.Parallel()
	childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		down := newRig(t)
		expect.NoError(t, down.Refuse(t.Context()))
		if client, err := net.Dial("tcp", proxy.Start(t, down.Addr()).Addr()); err == nil {
			defer client.Close()
			expectReset(t, client)
		}
		proxy.Start(t, "5432")
	}), `the target is "5432", want a host and port`, "could not reach its target: dial tcp 127.0.0.1:", "proxy_test.go")
}
