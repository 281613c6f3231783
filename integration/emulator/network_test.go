package emulator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// greeter answers TCP on port 80 and UDP on 53 with its hostname. As an exec,
// it asks the network and address in its arguments.
func greeter(ctx context.Context, p *emulator.Process) int {
	if !p.Main {
		conn, err := p.Dial(ctx, p.Args[0], p.Args[1])
		if err != nil {
			fmt.Fprint(p.Stdout, err)
			return 1
		}
		fmt.Fprint(p.Stdout, ask(conn))
		return 0
	}
	l, err := p.Listen(80)
	packets, packetErr := p.ListenPacket(53)
	if err != nil || packetErr != nil {
		return 1
	}
	go func() {
		for {
			_, from, err := packets.ReadFrom(make([]byte, 1))
			if err != nil {
				return
			}
			_, _ = packets.WriteTo([]byte(p.Hostname), from)
		}
	}()
	fmt.Fprintln(p.Stdout, "ready")
	for {
		conn, err := l.Accept()
		if err != nil {
			return 0
		}
		_, _ = conn.Read(make([]byte, 1))
		fmt.Fprint(conn, p.Hostname)
	}
}

func ask(conn net.Conn) string {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = conn.Write([]byte("?")) // a failure shows as no answer
	answer := make([]byte, 64)
	n, _ := conn.Read(answer)
	return string(answer[:n])
}

func (d *daemon) runGreeter(name, members string) {
	d.t.Helper()
	d.run(name, strings.TrimSuffix(`"Hostname":"`+name+`-host",`+members, ","))
	expect.EventuallyTrue(d.t, name+" to listen", func() bool { return d.must("GET /containers/"+name+"/logs?stdout=1", "").body != "" })
}

func (d *daemon) published(name, port string) string {
	return "127.0.0.1:" + strings.Trim(d.inspect(name, "NetworkSettings.Ports."+port+".*.HostPort"), "[]")
}

func TestPublishedPortsReallyAnswerUntilTheExit(t *testing.T) {
	t.Parallel()
	d := startWith(t, greeter)
	d.runGreeter("web", `"ExposedPorts":{"80/tcp":{},"81/tcp":{},"53/udp":{}},"HostConfig":{"PublishAllPorts":true}`)
	for port, want := range map[string]string{"80/tcp": "web-host", "53/udp": "web-host", "81/tcp": ""} {
		conn, err := net.Dial(port[3:], d.published("web", port))
		expect.NoError(t, err)
		equal(t, ask(conn), want)
	}
	open, err := net.Dial("tcp", d.published("web", "80/tcp"))
	expect.NoError(t, err)
	defer open.Close()
	fmt.Fprint(open, "?")
	_, err = io.ReadFull(open, make([]byte, len("web-host")))
	expect.NoError(t, err)
	d.must("DELETE /containers/web?force=1", "")
	if n, err := open.Read(make([]byte, 1)); n != 0 || !errors.Is(err, io.EOF) {
		t.Errorf("a connection outlived its container: %d, %v", n, err)
	}
}

func TestATakenPortFailsTheStartAndAFixedOneSurvivesARestart(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("first", `"HostConfig":{"PortBindings":{"80/tcp":[{"HostIp":"127.0.0.1"}]}}`)
	address := d.published("first", "80/tcp")
	d.create("second", `"HostConfig":{"PortBindings":{"80/tcp":[{"HostIp":"127.0.0.1","HostPort":"`+address[len("127.0.0.1:"):]+`"}]}}`)
	r := d.send("POST /containers/second/start", "")
	if r.status != http.StatusInternalServerError || !strings.HasSuffix(r.message(), "Bind for "+address+" failed: port is already allocated") {
		t.Errorf("got %d %s", r.status, r.body)
	}
	equal(t, d.inspect("second", "State.Status")+" "+d.inspect("second", "State.ExitCode"), "created 128")
	d.must("POST /containers/first/kill", "")
	d.must("POST /containers/second/start", "")
	d.must("POST /containers/second/restart", "")
	equal(t, d.published("second", "80/tcp"), address)
}

func TestProgramsReachEachOtherOnlyOnASharedNetwork(t *testing.T) {
	t.Parallel()
	d := startWith(t, greeter)
	d.must("POST /networks/create", `{"Name":"back"}`)
	d.runGreeter("db", `"HostConfig":{"NetworkMode":"back"},"NetworkingConfig":{"EndpointsConfig":{"back":{"Aliases":["store"]}}}`)
	d.runGreeter("web", "")
	d.runGreeter("neighbour", "")
	equal(t, d.exec("web", "tcp", "store:80"), "1 dial tcp: lookup store: no such host")
	equal(t, d.exec("web", "tcp", "172.18.0.2:80"), "1 dial tcp: no route to host")
	equal(t, d.exec("web", "tcp", "neighbour:80"), "1 dial tcp: lookup neighbour: no such host")
	equal(t, d.exec("web", "tcp", "172.17.0.3:80"), "0 neighbour-host")

	d.must("POST /networks/back/connect", `{"Container":"web"}`)
	for _, target := range []string{"tcp store:80", "tcp db:80", "udp store.back:53", "tcp 172.18.0.2:80"} {
		equal(t, d.exec("web", strings.Fields(target)...), "0 db-host")
	}
	equal(t, d.exec("web", "tcp", "localhost:80"), "0 web-host")
	equal(t, d.exec("web", "tcp", "store:81"), "1 dial tcp: connection refused")
	d.must("POST /networks/back/disconnect", `{"Container":"web"}`)
	equal(t, d.exec("web", "tcp", "store:80"), "1 dial tcp: lookup store: no such host")
}

func TestManyNetworksGetSubnetsOfTheirOwn(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{})
	d.must("POST /networks/create", `{"Name":"chosen","IPAM":{"Config":[{"Subnet":"10.0.0.0/16"}]}}`)
	seen := map[string]bool{}
	for i := range 70 {
		id := d.must("POST /networks/create", fmt.Sprintf(`{"Name":"n%d"}`, i)).text("Id")
		subnet := d.must("GET /networks/"+id, "").text("IPAM.Config.*.Subnet")
		if seen[subnet] || strings.HasPrefix(subnet, "[10.0.") {
			t.Fatalf("network %d got %s", i, subnet)
		}
		seen[subnet] = true
	}
}
