package emulator

import (
	"io"
	"net"
	"path/filepath"
	"testing"
)

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connectedPair returns the two ends of a new "tcp" or "unix" connection.
func connectedPair(t *testing.T, network string) (client, server net.Conn) {
	address := "127.0.0.1:0"
	if network == "unix" {
		address = "@" + filepath.Base(filepath.Dir(t.TempDir()))
	}
	listener, err := net.Listen(network, address)
	mustSucceed(t, err)
	defer listener.Close()
	client, err = net.Dial(network, listener.Addr().String())
	mustSucceed(t, err)
	t.Cleanup(func() { _ = client.Close() })
	server, err = listener.Accept()
	mustSucceed(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return client, server
}

func TestOutputIsUnreadUntilTheClientHasReadAllOfIt(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"tcp", "unix"} {
		client, server := connectedPair(t, network)
		_, err := server.Write([]byte("ab"))
		mustSucceed(t, err)
		for _, want := range []bool{true, false} {
			_, err = io.ReadFull(client, make([]byte, 1))
			mustSucceed(t, err)
			if unread, known := hasUnreadOutput(server); unread != want || !known {
				t.Errorf("over %s: unread is %v and known is %v, want %v and true", network, unread, known, want)
			}
		}
	}
}

func TestAReadOfTheHeadersGetsNoLaterOutput(t *testing.T) {
	t.Parallel()
	client, server := connectedPair(t, "unix")
	mustSucceed(t, writeAndEndRead(server, []byte("headers")))
	_, err := server.Write([]byte("output"))
	mustSucceed(t, err)
	buffer := make([]byte, 100)
	for _, want := range []string{"headers", "output"} {
		n, err := client.Read(buffer)
		mustSucceed(t, err)
		if got := string(buffer[:n]); got != want {
			t.Fatalf("a read got %q, want %q", got, want)
		}
	}
}
