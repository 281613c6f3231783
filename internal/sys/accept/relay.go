package accept

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

// Relay joins client to the server at addr. It copies both ways until both
// have ended, one breaks, or ctx ends. If allow is not nil, it sees the client's
// bytes before the server does, and ends the connection by reporting false.
func Relay(ctx context.Context, client *net.TCPConn, addr string, allow func(sent []byte) bool) {
	defer client.Close()
	dialed, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return
	}
	server := dialed.(*net.TCPConn)
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	pipe := func(to *net.TCPConn, from io.Reader) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			hangUp()
		}
	}
	var sent io.Reader = client
	if allow != nil {
		sent = filter{client, allow}
	}
	var up sync.WaitGroup
	up.Go(func() { pipe(server, sent) })
	pipe(client, server)
	up.Wait()
}

type filter struct {
	from  io.Reader
	allow func([]byte) bool
}

func (f filter) Read(p []byte) (int, error) {
	n, err := f.from.Read(p)
	if !f.allow(p[:n]) {
		return 0, errors.New("the bytes were not allowed")
	}
	return n, err
}
