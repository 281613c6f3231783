package emulator

import (
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
)

// Program is the code of an image. It runs as a container's main process, and
// again for each exec, health check and command of a [Stock] shell. What it
// returns is the exit code.
//
// Its context ends when the process is killed or its container exits. From then
// on its streams, files and ports fail, and it should return. A panic is written
// to Stderr and is exit code 2, as in a Go binary.
type Program func(ctx context.Context, p *Process) (exitCode int)

// Process is what a [Program] sees of its container. Its methods may be called
// from any goroutine. While the container is paused, its streams, file
// operations, Sleep and Dial block.
type Process struct {
	// Args is the entrypoint and the command, or the command of an exec.
	Args []string
	// Env holds "KEY=value" entries.
	Env []string
	// Main is true for the container's main process, and for a command with which
	// its shell has replaced itself.
	Main bool
	// User is as configured: a name, a uid or uid:gid. Empty means root.
	User string
	// Dir is the working directory, against which relative paths are read.
	Dir      string
	Hostname string

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Signals carries the signals sent to the main process, as [syscall.Signal]
	// values with Linux's numbers. A signal that the program does not read has no
	// effect. KILL is never delivered: it ends the context, and the channel is then
	// closed. An exec gets no signals; its channel is only closed when it ends.
	Signals <-chan os.Signal

	run     *containerRun
	ctx     context.Context
	started time.Time
	pid     int
	umask   fs.FileMode
	depth   int // above zero if the stock program started it
}

// Getenv returns the value of a variable of Env, or "".
func (p *Process) Getenv(key string) string { return spec.Getenv(p.Env, key) }

// Now returns the time on the emulator's clock.
func (p *Process) Now() time.Time { return p.run.live.instance.Now() }

// Sleep waits for d on the emulator's clock, or until ctx ends.
func (p *Process) Sleep(ctx context.Context, d time.Duration) error {
	return p.sleepUntil(ctx, p.Now().Add(d))
}

func (p *Process) sleepUntil(ctx context.Context, due time.Time) error {
	reached := make(chan struct{})
	defer p.run.live.instance.AtFunc(due, func() { close(reached) })()
	if p.Now().Before(due) {
		select {
		case <-reached:
		case <-ctx.Done():
		case <-p.ctx.Done():
			return p.ctx.Err()
		}
	}
	return p.run.waitUntilUnpaused(ctx)
}

var errHostNetwork = refusal.NotModelled("listening on the host's network")

// Listen opens a TCP port of the container. The host reaches it if it is
// published, and other containers through [Process.Dial]. It closes when the
// process ends, and its connections when the container exits.
func (p *Process) Listen(port int) (net.Listener, error) {
	if p.run.hostNetwork {
		return nil, errHostNetwork
	}
	l, err := p.run.ports.Listen(port)
	if err == nil {
		context.AfterFunc(p.ctx, func() { _ = l.Close() })
	}
	return l, err
}

// ListenPacket is [Process.Listen] for UDP.
func (p *Process) ListenPacket(port int) (net.PacketConn, error) {
	if p.run.hostNetwork {
		return nil, errHostNetwork
	}
	c, err := p.run.ports.ListenPacket(port)
	if err == nil {
		context.AfterFunc(p.ctx, func() { _ = c.Close() })
	}
	return c, err
}

// Dial connects over "tcp" or "udp" to a port of this container, or of one that
// shares a network with it. The host is localhost or a container's address; on
// a network that a user made, it can also be a name or an alias. Nothing outside
// the emulator can be reached. Dial fits [net/http.Transport.DialContext].
func (p *Process) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := p.dial(ctx, strings.TrimSuffix(network, "4"), address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	return c, nil
}

func (p *Process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if network != "tcp" && network != "udp" {
		return nil, net.UnknownNetworkError(network)
	}
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return nil, &net.AddrError{Err: "invalid port", Addr: address}
	}
	if err := p.run.waitUntilUnpaused(p.ctx); err != nil {
		return nil, err
	}
	_, to, err := p.run.resolve(host)
	if err != nil {
		return nil, err
	} else if to == nil {
		return nil, syscall.EHOSTUNREACH
	}
	return p.run.ports.Dial(ctx, network, to, int(port))
}
