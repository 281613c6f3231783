package accept_test

import (
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/sys/accept"
)

// starved has no descriptors for its first few calls.
type starved struct {
	net.Listener
	failures int
}

func (s *starved) Accept() (net.Conn, error) {
	if s.failures--; s.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return s.Listener.Accept()
}

func TestTheLoopOutlastsErrorsAndEndsWithItsListener(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	accept.Each(&starved{listener, 3}, func(conn *net.TCPConn) {
		_, _ = io.WriteString(conn, "served")
		_, _ = conn.Close(), listener.Close()
	})
	_ = listener.Close() // resets a client that was never accepted
	if got, err := io.ReadAll(client); string(got) != "served" {
		t.Errorf("the client read %q, %v", got, err)
	}
}
