package container

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
)

// minOpenTime is how long a silent connection must stay open to count as one that the
// server accepted. It starts once the engine has shown that it is responsive.
const minOpenTime = 100 * time.Millisecond

// rootlessOpenTime is added for a rootless engine's proxy, which keeps the connection open
// while it tries the container ten times, with 225 ms of pauses.
const rootlessOpenTime = 500 * time.Millisecond

// PortAnswers is the default check. A bare connect proves nothing, because the
// engine's proxy accepts it and hangs up only when the container has refused.
func PortAnswers(ctx context.Context, s *Service) error {
	if cluster := s.engine.Cluster(); cluster != nil && !cluster.Target().Inside {
		return cluster.CheckPort(ctx, s.ID, s.ports[0].Num())
	}
	table := s.socketTable()
	sockets, visible := table.read()
	if visible {
		if err := sockets.checkListening(s.ports[0]); err != nil {
			return err
		}
	}
	conn, err := ready.Dial(ctx, s.Addr())
	switch {
	case err != nil && visible && !sockets.listenOnAllIPv4():
		return fmt.Errorf("%w: %w", sockets.unreachable(s.ports[0]), err)
	case err != nil:
		return err
	}
	defer conn.Close()
	switch {
	case s.engine.Local() || s.engine.Kubernetes(): // no proxy is in between
		return nil
	case !visible:
		return s.staysOpen(ctx, conn)
	case sockets.listenOnAllIPv4():
		return nil
	}
	return s.arrivesInside(ctx, conn, table)
}

// checkNotLoopback is for a service whose check has passed. From outside a cluster, a connection
// reaches a pod on its loopback, where a published port never does. Some entrypoints run a
// temporary server there, which must not be taken for the real one.
func (s *Service) checkNotLoopback(ctx context.Context) error {
	const longestBoot = 5 * time.Minute // an older server is spared the command
	cluster := s.engine.Cluster()
	if cluster == nil || cluster.Target().Inside {
		return nil
	}
	started, _ := time.Parse(time.RFC3339, s.currentBoot().StartedAt)
	if (s.owned != nil || time.Since(started) < longestBoot) && cluster.ListensOnLoopbackOnly(ctx, s.ID, s.ports[0].Num()) {
		return errLoopbackOnly(s.ports[0])
	}
	return nil
}

// arrivesInside waits until the socket table shows that conn has reached the
// server. The table does not say whether a listener on [::] takes IPv4 too.
func (s *Service) arrivesInside(ctx context.Context, conn net.Conn, table socketTable) error {
	for deadline := time.Now().Add(ready.ProbeTimeout); ; {
		if err := conn.SetReadDeadline(time.Now().Add(time.Millisecond)); err != nil {
			return err
		}
		_, err := conn.Read(make([]byte, 1))
		// A connection that the server has closed already stays in the table for a while.
		sockets, _ := table.read()
		if err == nil || sockets.connectedOverIPv4() {
			return nil
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || ctx.Err() != nil || time.Now().After(deadline) {
			return sockets.unreachable(s.ports[0])
		}
	}
}

// staysOpen passes if the server sends something on conn, or if conn stays open for a
// while.
func (s *Service) staysOpen(ctx context.Context, conn net.Conn) error {
	// This round trip makes the wait grow with the engine's distance and load.
	began := time.Now()
	if _, err := s.engine.API().Ping(ctx, client.PingOptions{}); err != nil {
		return err
	}
	silence := minOpenTime + time.Since(began)
	if s.engine.Rootless() {
		silence += rootlessOpenTime
	}
	if err := conn.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return err
	}
	if _, err := conn.Read(make([]byte, 1)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("nothing listens on port %s in the container, or only on its loopback or on IPv6: %w", s.ports[0], err)
	}
	return nil
}
