//go:build engine && testbed

package enginetests_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/proxy"
)

var dialDirectly = engine.Dial(new(net.Dialer).DialContext)

func isDirect(conn net.Conn) bool { return !conn.LocalAddr().(*net.TCPAddr).IP.IsLoopback() }

func TestADirectConnectionLooksLikeOneThroughThePublishedPort(t *testing.T) {
	t.Parallel()
	db := postgres.New(t, postgres.Options{Engine: docker.At(t, localHost())})
	expect.Equal(t, "the port can be bypassed", engine.HasDirect(db.Addr()), true)
	relay := proxy.Start(t, db.Addr()) // it dials the published port
	var seen [2]string
	for i, h := range []*database.Handle{db, db.Via(relay.Addr())} {
		expect.NoError(t, h.DB.QueryRow("SELECT concat_ws(' ', inet_client_addr(), inet_server_addr(), inet_server_port())").Scan(&seen[i]))
	}
	expect.Equal(t, "the addresses that the server sees", seen[0], seen[1])
}

func TestADirectConnectionEndsWithItsContainer(t *testing.T) {
	t.Parallel()
	e := docker.At(t, localHost())
	networks := []docker.Link{{Network: e.Network(t).Name}}
	// The server has far more to say than the connection can hold, so it never gets to close it.
	s := e.Serve(t, docker.Options{Image: busybox, Networks: networks, Port: 80, Command: []string{"nc", "-ll", "-p", "80", "-e", "yes"}})
	conn := expect.Value(dialDirectly(t.Context(), "tcp", s.Addr()))(t)
	defer conn.Close()
	if !isDirect(conn) {
		t.Fatal("the connection went through the published port")
	}
	expect.Equal(t, "the address that a cancel request would dial", conn.RemoteAddr().String(), s.Addr())
	expect.Value(conn.Read(make([]byte, 1)))(t)
	expect.NoError(t, engine.Of(e).RemoveContainer(t.Context(), s.ID))
	expect.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection outlived its container")
	}

	// The next container usually gets the same address.
	next := website("another")
	next.Networks = networks
	e.Serve(t, next)
	if conn, err := dialDirectly(t.Context(), "tcp", s.Addr()); err == nil {
		defer conn.Close()
		expect.Equal(t, "that a later connection is direct", isDirect(conn), false)
	}
}

func TestADirectConnectionDoesNotFollowAnAddressToAnotherContainer(t *testing.T) {
	t.Parallel()
	e := docker.At(t, localHost())
	network := e.Network(t).Name
	serve := func(page string) *docker.Service {
		o := website(page)
		o.Networks = []docker.Link{{Network: network}}
		return e.Serve(t, o)
	}
	left := serve("left")
	expect.Equal(t, "the port can be bypassed", engine.HasDirect(left.Addr()), true)
	expect.Value(engine.Of(e).API().NetworkDisconnect(t.Context(), network, client.NetworkDisconnectOptions{Container: left.ID}))(t)
	serve("another") // it gets the free address
	if conn, err := dialDirectly(t.Context(), "tcp", left.Addr()); err == nil {
		defer conn.Close()
		expect.Equal(t, "that the connection is direct", isDirect(conn), false)
	}
}
