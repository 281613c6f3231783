package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/sys/hostport"
)

// Handle is one test's access to a service. Its methods may be called from any goroutine.
type Handle struct {
	URL string // what the service's usual client parses

	// These are the pieces of URL. Port is 0 if an existing server's URL names none.
	Host           string
	Port           int
	User, Password string

	// Name is the name of the test's part of the server, such as its database or bucket.
	Name string

	Image, ContainerID string // empty unless this library started the server

	// Inside is the address for use from another container. It is empty unless the server
	// is a container that this library started.
	Inside Address

	// Server is the container that Start made, for a test to pause, restart or read the
	// logs of. It is nil under New, whose server is shared. A restart may publish another
	// port: h.Via(h.Server.Addr()) gives the new URL.
	Server *docker.Service

	url     url.URL
	cleanup func(context.Context) error
}

// Address is where a container that has joined Network finds a service.
type Address struct {
	Network, Host string
	Port          int
	URL           string
}

func newHandle(u url.URL, name string) *Handle {
	h := &Handle{Name: name, User: u.User.Username(), url: u}
	h.Password, _ = u.User.Password()
	h.setAddr(u.Host)
	return h
}

func (h *Handle) setAddr(addr string) {
	h.url.Host = addr
	h.URL, h.Host = h.url.String(), h.url.Hostname()
	h.Port, _ = strconv.Atoi(h.url.Port()) // 0 if there is none
}

// inContainer sets the fields of a server that listens on port inside a container, and
// returns h. A local server is on no network.
func (h *Handle) inContainer(image, id, network, host string, port int) *Handle {
	if h.Image, h.ContainerID = image, id; network == "" {
		return h
	}
	inside := h.url
	inside.Host = net.JoinHostPort(host, strconv.Itoa(port))
	h.Inside = Address{Network: network, Host: host, Port: port, URL: inside.String()}
	return h
}

// Addr returns the server's host:port, such as a proxy's target.
func (h *Handle) Addr() string { return h.url.Host }

// Via returns the same service through a proxy that listens on addr, a host:port, and
// forwards to [Handle.Addr]. It panics if addr has another form.
func (h *Handle) Via(addr string) *Handle {
	if _, _, err := hostport.Split(addr); err != nil {
		panic(fmt.Sprintf("service: Via needs a host:port with a port from 1 to 65535, and got %q", addr))
	}
	next := *h
	next.setAddr(addr)
	next.cleanup = func(context.Context) error { return nil }
	return &next
}

// Cleanup removes the test's part or server without waiting for the test to end, and
// may be repeated. On a handle from [Handle.Via] it does nothing.
func (h *Handle) Cleanup(ctx context.Context) error {
	if h.cleanup == nil {
		return errors.New("service: Cleanup needs a Handle that a fixture returned")
	}
	return h.cleanup(ctx)
}
