package emulator

import (
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// connectedPair returns the two ends of a new "tcp" or "unix" connection.
func connectedPair(t *testing.T, network string) (client, server net.Conn) {
	address := "127.0.0.1:0"
	if network == "unix" {
		address = "@" + filepath.Base(filepath.Dir(t.TempDir()))
	}
	listener, err := net.Listen(network, address)
	expect.NoError(t, err)
	defer listener.Close()
	client, err = net.Dial(network, listener.Addr().String())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	server, err = listener.Accept()
	expect.NoError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return client, server
}

func TestOutputIsUnreadUntilTheClientHasReadAllOfIt(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"tcp", "unix"} {
		client, server := connectedPair(t, network)
		_, err := server.Write([]byte("ab"))
		expect.NoError(t, err)
		for _, want := range []bool{true, false} {
			_, err = io.ReadFull(client, make([]byte, 1))
			expect.NoError(t, err)
			if unread, known := hasUnreadOutput(server); unread != want || !known {
				t.Errorf("over %s: unread is %v and known is %v, want %v and true", network, unread, known, want)
			}
		}
	}
}

func TestAReadOfTheHeadersGetsNoLaterOutput(t *testing.T) {
	t.Parallel()
	client, server := connectedPair(t, "unix")
	expect.NoError(t, writeAndEndRead(server, []byte("headers")))
	_, err := server.Write([]byte("output"))
	expect.NoError(t, err)
	buffer := make([]byte, 100)
	for _, want := range []string{"headers", "output"} {
		n, err := client.Read(buffer)
		expect.NoError(t, err)
		if got := string(buffer[:n]); got != want {
			t.Fatalf("a read got %q, want %q", got, want)
		}
	}
}
