package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/accept"
)

// The channels of a stream to one port. Each starts with the port's number, in two bytes.
const (
	dataChannel = iota
	errorChannel
)

// halfCloseTime is how long a quiet connection stays open after its client has stopped
// sending. The stream cannot tell the server that, other than by closing.
const halfCloseTime = 250 * time.Millisecond

// podPort is a TCP port of a pod.
type podPort struct {
	Pod  string
	Port uint16
}

// Forward is a loopback port that leads to a pod's. Each connection has a stream of its own,
// so one that is reset affects no other.
type Forward struct {
	Addr netip.AddrPort

	engine *Engine
	to     podPort
}

// Forward forwards a loopback port to one of a container's, until it is closed or this process ends.
func (e *Engine) Forward(ctx context.Context, id string, port uint16) (*Forward, error) {
	r, err := e.requestOf(ctx, id)
	if err != nil {
		return nil, err
	}
	f := &Forward{engine: e, to: podPort{r.podName, port}}
	// Without this, a missing permission would look like a server that hangs up.
	if r.mayForward.CompareAndSwap(false, true) {
		s, err := e.api.dial(ctx, f.to)
		if err != nil {
			r.mayForward.Store(false)
			return nil, err
		}
		s.close()
	}
	reply, err := e.agent.ask(ctx, agentRequest{Forward: &f.to})
	if err != nil {
		return nil, err
	}
	f.Addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(reply.Port))
	e.forwards.Store(reply.Port, f)
	return f, nil
}

// Err returns nil, since a forward does not break while this process lives.
func (f *Forward) Err() error { return nil }

// Close stops listening, and closes the forward's connections.
func (f *Forward) Close(ctx context.Context) error {
	port := int(f.Addr.Port())
	if !f.engine.forwards.CompareAndDelete(port, f) {
		return nil
	}
	_, err := f.engine.agent.ask(ctx, agentRequest{CloseForward: port})
	return err
}

// ForwardCommand returns the shell command that does the work of the forwards at these
// loopback ports, which all lead to one pod. It is empty if there is none.
func (e *Engine) ForwardCommand(ports ...int) (command string) {
	for _, port := range ports {
		if found, ok := e.forwards.Load(port); ok {
			to := found.(*Forward).to
			if command == "" {
				command = e.target.Kubectl() + " port-forward " + to.Pod
			}
			command += fmt.Sprintf(" %d:%d", port, to.Port)
		}
	}
	return command
}

// CheckPort returns nil if a server accepts a connection to the container's port, from outside the
// cluster. A connection to a [Forward] cannot tell, since that accepts it first.
func (e *Engine) CheckPort(ctx context.Context, id string, port uint16) error {
	r, err := e.requestOf(ctx, id)
	if err != nil {
		return err
	}
	began := time.Now()
	s, err := e.api.dial(ctx, podPort{r.podName, port})
	if err != nil {
		return err
	}
	// The node reports only a failure. The wait for that grows with the cluster's distance and load.
	waiting, cancel := context.WithTimeout(ctx, 100*time.Millisecond+2*time.Since(began))
	defer cancel()
	context.AfterFunc(waiting, s.close)
	errAnswered := errors.New("the server has sent something")
	if err := receiveData(s, func([]byte) error { return errAnswered }); !errors.Is(err, errAnswered) && waiting.Err() == nil {
		return fmt.Errorf("nothing listens on port %d in the container: %w", port, err)
	}
	return ctx.Err()
}

// ListensOnLoopbackOnly reports whether a server in the container has the port on the loopback,
// and none has it on another address. In an image without sh and cat, it reports false.
func (e *Engine) ListensOnLoopbackOnly(ctx context.Context, id string, port uint16) bool {
	r, err := e.requestOf(ctx, id)
	if err != nil {
		return false
	}
	table, _ := e.api.shell(ctx, r.podName, "cat /proc/net/tcp /proc/net/tcp6") // the second may be missing
	return onLoopbackOnly(table, port)
}

// onLoopbackOnly reads the kernel's table of TCP sockets, on a little-endian machine.
func onLoopbackOnly(table string, port uint16) (found bool) {
	const listening = "0A"
	for line := range strings.Lines(table) {
		if columns := strings.Fields(line); len(columns) > 3 && columns[3] == listening {
			if addr, onPort := strings.CutSuffix(columns[1], fmt.Sprintf(":%04X", port)); onPort {
				if !strings.HasSuffix(addr, "0100007F") && addr != "00000000000000000000000001000000" {
					return false
				}
				found = true
			}
		}
	}
	return found
}

func (a *api) dial(ctx context.Context, to podPort) (*stream, error) {
	return a.openStream(ctx, pods+"/"+to.Pod+"/portforward", url.Values{"ports": {strconv.Itoa(int(to.Port))}}, "v4.channel.k8s.io")
}

// listen relays the connections of a new loopback port, until stop is called.
func (a *api) listen(to podPort) (port int, stop func(), err error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return 0, nil, err
	}
	stop = accept.Serve(listener, func(ctx context.Context, client *net.TCPConn) {
		defer client.Close()
		if s, err := a.dial(ctx, to); err == nil {
			relay(ctx, client, s)
		}
	})
	return listener.Addr().(*net.TCPAddr).Port, stop, nil
}

// relay copies both ways, until either side closes or ctx ends.
func relay(ctx context.Context, client net.Conn, s *stream) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { s.close(); _ = client.Close() })
	received := make(chan struct{}, 1)
	go func() {
		defer hangUp()
		if _, err := io.Copy(channelWriter{s, dataChannel}, client); err != nil {
			return
		}
		for {
			select {
			case <-received:
			case <-time.After(halfCloseTime):
				return
			}
		}
	}()
	_ = receiveData(s, func(data []byte) error { // the client learns of any failure by the close
		select {
		case received <- struct{}{}:
		default:
		}
		_, err := client.Write(data)
		return err
	})
}

// receiveData calls deliver with what the server sends, until the stream ends or the node
// reports an error.
func receiveData(s *stream, deliver func([]byte) error) error {
	var begun [256]bool
	for {
		channel, data, err := s.receive()
		if err != nil {
			return err
		}
		if !begun[channel] {
			begun[channel], data = true, data[min(2, len(data)):]
		}
		if len(data) == 0 {
			continue
		} else if channel == errorChannel {
			return errors.New(string(data))
		} else if err := deliver(data); err != nil {
			return err
		}
	}
}
