package process

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/sys/freeport"
)

// Service is a program that listens on a loopback port. A restart keeps the port.
type Service struct {
	*Process
	Host string
	Port int
}

// Serve runs a server on a free port, which {port} and {addr} in the options stand for, and
// returns when it is ready. If another process takes the port first, Serve starts the program
// again on another one. If the program exits for any other reason, the test fails at once with
// its exit code and output.
func Serve(t testing.TB, o Options) *Service {
	t.Helper()
	return acquireProcess(t, o, true).service()
}

// Addr returns the server's address, as host:port.
func (s *Service) Addr() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

func (p *Process) service() *Service {
	if p.port == 0 {
		return &Service{Process: p}
	}
	return &Service{Process: p, Host: freeport.Host, Port: int(p.port)}
}

// portAttempts is how many ports Serve tries.
const portAttempts = 5

var errOutsider = errors.New("another process listens on its port")

// addressInUse matches the usual wordings of EADDRINUSE, on Unix and on Windows.
var addressInUse = regexp.MustCompile(`(?i)address (already )?in use|EADDRINUSE|AddrInUse|only one usage of each socket address`)

// serve starts the program for the first time, and tries other ports if it loses one.
func (p *Process) serve(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		port, release, err := freeport.Reserve()
		if err != nil {
			return err
		}
		p.port, p.releasePorts = port, append(p.releasePorts, release)
		r, err := p.launch(ctx, p.current.Load())
		if err != nil {
			return err
		}
		if err = p.awaitOwnPort(ctx, r); err == nil {
			return nil
		}
		exited, saysInUse := r.HasExited(), addressInUse.MatchString(tail(p.output, 0))
		if stopErr := r.Stop(ctx, p.stopTimeout); stopErr != nil {
			return errors.Join(err, stopErr)
		}
		// Whoever took the port may have left it again, so the program's own word counts too.
		switch lost := saysInUse || freeport.Taken(port); {
		case errors.Is(err, errOutsider) && !lost && !exited && attempt > 1:
			// The listener ended with the program, so it was the program's, though outside its
			// tree: docker run, for example, has the engine listen.
			p.listensByProxy = true
		case ctx.Err() != nil, !lost && !errors.Is(err, errOutsider):
			return err
		case attempt >= portAttempts:
			return fmt.Errorf("tried %d ports; with the last, %w", attempt, err)
		}
		if err := os.Truncate(p.output.Name(), 0); err != nil {
			return err
		}
	}
}

// awaitOwnPort is awaitReady, but also fails if the check may have reached another process
// that took the port.
func (p *Process) awaitOwnPort(ctx context.Context, r *run) error {
	err := p.awaitReady(ctx, r)
	if err == nil && p.port != 0 && !p.listensByProxy && r.OutsiderListens(p.port) {
		r.exitExpected.Store(true)
		return fmt.Errorf("%w, %d", errOutsider, p.port)
	}
	return err
}
