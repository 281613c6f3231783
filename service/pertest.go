package service

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/ready"
	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

// ConfigFile is the file, in a [PerTest] server's working directory, that holds its configuration.
const ConfigFile = "server.conf"

// PerTest describes a server that cannot keep tests apart, but is small and starts in
// milliseconds. Under [New], a shared container runs many such processes. A test gets one
// that is already running, and its cleanup has that one killed and replaced. The test's URL
// names a loopback port of its own, which the test's process relays to the server.
//
// Each process is the image's entrypoint with Server.Command, which should name [ConfigFile].
// It starts in an empty working directory. Options.ConnectScript finds its port and password
// in ZUKHRUF_PORT and ZUKHRUF_PASSWORD. A local server's Script need only execute the program.
type PerTest struct {
	// Config returns the text of the configuration file, for a server that listens on host
	// and port and requires the password. The arguments may be placeholders, so copy them
	// into the text unchanged. Their values have only letters, digits, dots and hyphens.
	Config func(host, port, password string) string
	// URL returns the test's URL for a server at addr, a host:port.
	URL func(addr, password string) *url.URL
	// Ready logs in on a new connection, and returns nil if the server is ready. It is polled.
	Ready func(conn net.Conn, password string) error
}

const (
	// A slot is a port of a shared container, on which one process after another listens.
	// Each costs time when the container starts, so the first container has few. When all
	// are taken, tests go on to a further container that has twice as many, up to maxSlots.
	firstSlots = 16
	maxSlots   = 64
	// slotsMemory is the default limit, which all of a container's processes share.
	slotsMemory = 2 << 30

	slotFolder = "/zukhruf-slots" // as in slots.sh

	// maxClaims is how many processes a test tries if they have exited. One may have been
	// killed for memory while it waited or, locally, have found its port taken.
	maxClaims = 3

	// probeTimeout bounds one call of PerTest.Ready.
	probeTimeout = 10 * time.Second
)

//go:embed slots.sh
var slotFunctions string

var releaseScript = slotFunctions + `release_slot "$1"`

var errExited = errors.New("the server never became ready")

// slotTurn rotates the order in which slots are tried, so that a test gets a process
// that has had time to start.
var slotTurn atomic.Uint32

// leaseProcess gives the test a process in the first shared container that has one free.
func (o Options) leaseProcess(t testing.TB) *Handle {
	t.Helper()
	e := o.engine(t)
	for number, slots := 1, firstSlots; ; number, slots = number+1, min(2*slots, maxSlots) {
		var h *Handle
		options := o.slotContainer(e, number, slots)
		options.Create = func(ctx context.Context, l *docker.Lease) (_ string, err error) {
			if h, err = o.takeProcess(ctx, l, slots); h == nil {
				return "", err
			}
			return h.URL, nil
		}
		l := e.Lease(t, options)
		if h != nil {
			o.showOutputOnFailure(t, l)
			relayOnOwnPort(t, h)
			return h
		}
		if err := l.Cleanup(context.Background()); err != nil {
			t.Fatal(err)
		}
	}
}

// slotContainer returns the options of the shared container with that number, less Create.
func (o Options) slotContainer(e *docker.Engine, number, slots int) docker.LeaseOptions {
	s := o.Server
	ports := slotPorts(s.Port, slots)
	s.Ports = ports[1:]
	s.Tmpfs = server.Merge(s.Tmpfs, map[string]string{slotFolder: "mode=1777"})
	s.Env = server.Merge(s.Env, map[string]string{"ZUKHRUF_CONTAINER_NUMBER": strconv.Itoa(number)})
	s.Memory, s.CPUs = cmp.Or(s.Memory, slotsMemory), cmp.Or(s.CPUs, docker.Unlimited)
	s.Ready = func(context.Context, *docker.Service) error { return nil } // takeProcess waits for its own process

	run := fmt.Sprintf("%s%srun_slots '%s' \"$@\"", slotFunctions, o.PerTest.configWriter(e), strings.Join(ports, " "))
	return docker.LeaseOptions{
		Kind: o.Kind, Server: s, Wrapper: []string{"sh", "-c", run, "zukhruf"},
		DropScript: releaseScript, Drop: releaseSlot,
		ConnectScript: slotFunctions + "enter_slot \"$1\" || exit\n" + cmp.Or(o.ConnectScript, `shift; exec sh "$@"`),
	}
}

// listenHost returns the address on which a server of that engine listens.
func listenHost(e *docker.Engine) string {
	if e.IsLocal() {
		return "127.0.0.1"
	}
	return "0.0.0.0"
}

// configWriter returns the sh function write_config, which writes the configuration
// file for $port and $password.
func (p *PerTest) configWriter(e *docker.Engine) string {
	const port, password = "ZUKHRUF-SLOT-PORT", "ZUKHRUF-SLOT-PASSWORD"
	text := shell.Quote(p.Config(listenHost(e), port, password))
	text = strings.NewReplacer(port, `'"$port"'`, password, `'"$password"'`).Replace(text)
	return fmt.Sprintf("write_config() { printf %%s %s >%s; }\n", text, ConfigFile)
}

func releaseSlot(ctx context.Context, l *docker.Lease) error {
	_, err := l.Shell(ctx, releaseScript, l.Name)
	return err
}

func slotPorts(first, count int) (ports []string) {
	for i := range count {
		ports = append(ports, strconv.Itoa(first+i))
	}
	return ports
}

// takeProcess takes a process for the lease, and waits until it is ready. It returns
// no handle and no error if the container has no process left for it.
func (o Options) takeProcess(ctx context.Context, l *docker.Lease, slots int) (*Handle, error) {
	ports := slotPorts(o.Server.Port, slots)
	turn := int(slotTurn.Add(1) % uint32(slots))
	untried := slices.Concat(ports[turn:], ports[:turn])
	for claims := 1; ; claims++ {
		port, password, err := o.claimSlot(ctx, l, untried)
		if port == "" {
			return nil, err
		}
		addr, err := o.awaitProcess(ctx, l, port, password)
		if err == nil {
			h := newHandle(*o.PerTest.URL(addr, password), l.Name)
			h.cleanup = l.Cleanup
			return h.inContainer(o.Server.Image, l.Server.ID, l.Network, l.Host, o.Server.Port+slices.Index(ports, port)), nil
		} else if !errors.Is(err, errExited) || releaseSlot(ctx, l) != nil || claims == maxClaims {
			return nil, err
		}
		// If another program has the port, the slot's next process fails too.
		untried = slices.DeleteFunc(untried, func(p string) bool { return p == port })
	}
}

// claimSlot gives the lease the first free slot among ports. It returns no port and no
// error if other tests have them all.
func (o Options) claimSlot(ctx context.Context, l *docker.Lease, ports []string) (port, password string, err error) {
	args := append([]string{l.Name}, ports...)
	var claimed string
	err = o.poll(ctx, func(ctx context.Context) (err error) {
		if claimed, err = l.Shell(ctx, slotFunctions+`claim_slot "$@"`, args...); err != nil {
			return async.Permanent(err)
		} else if claimed == "soon" {
			return errors.New("no server process has started yet")
		}
		return nil
	})
	if err != nil || claimed == "full" {
		return "", "", err
	}
	port, password, _ = strings.Cut(claimed, " ")
	return port, password, nil
}

// awaitProcess waits until a slot's process is ready, and returns its address. It fails
// with errExited if the process has exited.
func (o Options) awaitProcess(ctx context.Context, l *docker.Lease, port, password string) (string, error) {
	addr, err := l.Server.AddrOf(port)
	if err != nil {
		return "", err
	}
	return addr, o.poll(ctx, func(ctx context.Context) error {
		err := o.PerTest.probe(ctx, addr, password)
		if err != nil {
			if output, lost := l.Shell(ctx, slotFunctions+`print_if_exited "$1"`, port); lost != nil {
				return async.Permanent(lost)
			} else if output != "" {
				return async.Permanent(fmt.Errorf("%w%s", errExited, logtail.WithOutput(output)))
			}
		}
		return err
	})
}

func (o Options) poll(ctx context.Context, attempt func(context.Context) error) error {
	return async.Timebox(ctx, attempt, ready.Poll(cmp.Or(o.Server.ReadyTimeout, ready.DefaultTimeout)))
}

// probe calls Ready on a new connection to addr.
func (p *PerTest) probe(ctx context.Context, addr, password string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return p.Ready(conn, password)
}

// showOutputOnFailure has the end of the process's output logged if the test fails.
func (o Options) showOutputOnFailure(t testing.TB, l *docker.Lease) {
	t.Helper()
	t.Cleanup(func() {
		t.Helper()
		if !acquire.Failed(t) {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		if output, err := l.Shell(ctx, slotFunctions+`find_slot "$1" && print_output`, l.Name); err == nil && output != "" {
			t.Logf("the output of the %s server %s:\n%s", o.Kind, l.Name, logtail.LastLines(output))
		}
	})
}

// configureDedicated makes o.Server describe a container with one process. It returns
// the function that makes the handle once that container is ready.
func (o *Options) configureDedicated(e *docker.Engine) func(context.Context, *docker.Service, string) (*Handle, error) {
	p, s, password := o.PerTest, &o.Server, rand.Text()
	s.WorkDir = cmp.Or(s.WorkDir, "/data")
	config := p.Config(listenHost(e), strconv.Itoa(s.Port), password)
	s.Files = append(slices.Clone(s.Files), docker.File{Target: path.Join(s.WorkDir, ConfigFile), Content: []byte(config)})
	if e.IsLocal() && s.Local != nil { // which takes no files, and chooses its own port
		s.Local = new(*s.Local)
		s.Local.Script = p.configWriter(e) + "port=$ZUKHRUF_PORT password=$ZUKHRUF_PASSWORD\nwrite_config || exit\n" + s.Local.Script
		s.Secrets = server.Merge(s.Secrets, map[string]string{"ZUKHRUF_PASSWORD": password})
	}
	s.Ready = func(ctx context.Context, s *docker.Service) error { return p.probe(ctx, s.Addr(), password) }
	return func(_ context.Context, s *docker.Service, name string) (*Handle, error) {
		return newHandle(*p.URL(s.Addr(), password), name), nil
	}
}
