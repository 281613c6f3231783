package docker

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// silenceProof is how long a connection must stay open, once the engine has
// shown that it is responsive, to count as the server's.
const silenceProof = 100 * time.Millisecond

// rootlessPatience allows for a rootless engine's proxy, which keeps the
// connection while it tries the container ten times, over 225 ms of pauses.
const rootlessPatience = 500 * time.Millisecond

// sharesKernel matches the runtimes whose containers' sockets are this kernel's.
// Under gVisor or Kata the table is there, but stays empty.
var sharesKernel = regexp.MustCompile(`^(|oci|runc|crun|io\.containerd\.runc\.v\d+)$`)

// portAnswers is the default check. A bare connect proves nothing, because the
// engine's proxy accepts it and hangs up only when the container has refused.
func portAnswers(ctx context.Context, s *Service) error {
	visible, err := s.listensInside()
	if err != nil {
		return err
	}
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", s.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	if visible {
		return nil
	}
	// This round trip makes the wait grow with the engine's distance and load.
	began := time.Now()
	if _, err := s.engine.API().Ping(ctx, client.PingOptions{}); err != nil {
		return err
	}
	silence := silenceProof + time.Since(began)
	if s.engine.Rootless() {
		silence += rootlessPatience
	}
	if err := conn.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return err
	}
	if _, err := conn.Read(make([]byte, 1)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("nothing listens on port %s in the container: %w", s.ports[0], err)
	}
	return nil
}

// listensInside reads the container's own socket table, where the engine shares
// this Linux kernel. That is exact and takes no waiting. If the table cannot be
// seen, visible is false and nothing is known.
func (s *Service) listensInside() (visible bool, err error) {
	boot := s.currentBoot()
	if !sharesKernel.MatchString(boot.runtime) {
		return false, nil
	}
	process := fmt.Sprintf("/proc/%d/", boot.Pid)
	// A rootless engine's containers may have no control group of their own.
	groups, _ := os.ReadFile(process + "cgroup")
	if !strings.Contains(string(groups), s.ID) && engine.ContainerOf(strconv.Itoa(boot.Pid)) != s.ID {
		return false, nil
	}
	err = fmt.Errorf("nothing listens on port %s in the container", s.ports[0])
	suffix := fmt.Sprintf(":%04X", s.ports[0].Num())
	for _, name := range []string{"net/tcp", "net/tcp6"} {
		table, _ := os.ReadFile(process + name) // a kernel may lack either
		visible = visible || len(table) > 0
		for line := range strings.Lines(string(table)) {
			const listening = "0A"
			fields := strings.Fields(line)
			if len(fields) < 4 || fields[3] != listening || !strings.HasSuffix(fields[1], suffix) {
				continue
			}
			if !loopbackInTable(strings.TrimSuffix(fields[1], suffix)) {
				return true, nil
			}
			err = fmt.Errorf("the server listens on port %s of the container's loopback only; have it listen on 0.0.0.0", s.ports[0])
		}
	}
	if !visible {
		return false, nil
	}
	return true, err
}

// loopbackInTable reads an address as the kernel prints it: in hex, as 32-bit
// words in the machine's byte order.
func loopbackInTable(address string) bool {
	words, _ := hex.DecodeString(address) // what does not parse is no loopback
	for i := 0; i+4 <= len(words); i += 4 {
		binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
	}
	return net.IP(words).IsLoopback()
}
