package emulator

import (
	"io"
	"net"
	"path/filepath"
	"testing"
)

func TestOutputIsUnreadUntilTheClientHasReadAllOfIt(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": "@" + filepath.Base(filepath.Dir(t.TempDir()))} {
		listener, err := net.Listen(network, address)
		check(err)
		defer listener.Close()
		client, err := net.Dial(network, listener.Addr().String())
		check(err)
		defer client.Close()
		server, err := listener.Accept()
		check(err)
		defer server.Close()
		_, err = server.Write([]byte("ab"))
		check(err)
		for _, want := range []bool{true, false} {
			_, err = io.ReadFull(client, make([]byte, 1))
			check(err)
			if unread, known := hasUnreadOutput(server); unread != want || !known {
				t.Errorf("over %s: unread is %v and known is %v, want %v and true", network, unread, known, want)
			}
		}
	}
}
