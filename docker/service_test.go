package docker_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestServePublishesEveryPortOnLoopback(t *testing.T) {
	t.Parallel()
	o := serving("http 9000 second + http 80 main + idle")
	o.Ports = []string{"9000"}
	s := eng.Serve(t, o)
	expect.Equal(t, "the main port's answer", get(t, s.Addr()), "main")
	expect.Equal(t, "the second port's answer", get(t, expect.Value(s.AddrOf("9000"))(t)), "second")
	_, err := s.AddrOf("9001")
	expect.ErrorContains(t, err, "add it to Options.Ports")
	if onCluster { // which publishes nothing: a pod connects directly, and a laptop through a forward
		expect.Equal(t, "the host being 127.0.0.1", s.Host == "127.0.0.1", !engine.Of(eng).Cluster().Target().Inside)
		return
	}
	expect.Equal(t, "the host", s.Host, "127.0.0.1")
	for port, bindings := range inspect(t, s.ID).NetworkSettings.Ports {
		expect.Equal(t, "the bindings of "+port.String(), len(bindings), 1)
		expect.Equal(t, "the address of "+port.String(), bindings[0].HostIP.String(), "127.0.0.1")
	}
}

func TestAPortWithNoServerBehindItIsNotReady(t *testing.T) {
	t.Parallel()
	o := marked(serving("say booting + idle"))
	o.ReadyTimeout = 2 * time.Second
	why := "nothing listens on port 80"
	if onCluster && engine.Of(eng).Cluster().Target().Inside {
		why = ":80: connect: connection refused"
	}
	spytest.Fails(t, func(t testing.TB) { eng.Serve(t, o) }, "did not become ready", why, "booting")
	expect.Equal(t, "the containers left", len(containersLike(t, o)), 0)
}

func TestEachCheckFailsUntilItsConditionHolds(t *testing.T) {
	t.Parallel()
	for name, check := range map[string]docker.Check{
		"HTTP":    docker.ReadyHTTP("/ready"),
		"log":     docker.ReadyLog(`^(x{1000})+up$`), // one line, in several frames
		"command": docker.ReadyExec(steps("read /ready")...),
		"health":  docker.ReadyHealthy(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := serving("http 80 x + await /ready + flood 40000 x + say up + idle")
			o.Edit = func(r *container.CreateRequest) {
				if name == "health" {
					r.Healthcheck = &container.HealthConfig{Test: append([]string{"CMD"}, steps("read /ready")...), Interval: 200 * time.Millisecond, Retries: 1000}
				}
			}
			s := eng.Serve(t, o)
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			if check(ctx, s) == nil {
				t.Fatal("the check passed too early")
			}
			expect.NoError(t, s.CopyTo(t.Context(), docker.File{Target: "/ready"}))
			expect.Eventually(t, func() error { return check(t.Context(), s) })
		})
	}
}

func TestReadyHealthyRefusesAnImageWithNoHealthCheck(t *testing.T) {
	t.Parallel()
	o := serving("idle")
	o.Ready = docker.ReadyHealthy()
	spytest.Fails(t, func(t testing.TB) { eng.Serve(t, o) }, "has no health check")
}

func TestALogWaitReadsTheCurrentBootOnly(t *testing.T) {
	t.Parallel()
	o := serving("read /motto + http 80 x + idle")
	o.Files = []docker.File{{Target: "/motto", Content: []byte("first boot\n")}}
	s := eng.Serve(t, o)
	expect.NoError(t, docker.ReadyLog("first boot")(t.Context(), s))
	expect.NoError(t, s.CopyTo(t.Context(), docker.File{Target: "/motto", Content: []byte("second boot\n")}))
	expect.NoError(t, s.Restart(t.Context(), time.Minute))
	expect.Equal(t, "the answer at the new address", get(t, s.Addr()), "x")
	expect.NoError(t, docker.ReadyLog("second boot")(t.Context(), s))
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	expect.ErrorContains(t, docker.ReadyLog("first boot")(ctx, s), "no line of its output matches")
}

func TestAServerThatDiesWhileStartingFailsAtOnce(t *testing.T) {
	t.Parallel()
	for name, acquire := range map[string]func(testing.TB, docker.Options) *docker.Service{"Serve": eng.Serve, "Reuse": eng.Reuse} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := marked(serving("warn bad-config + await /die + exit 7"))
			o.ReadyTimeout = time.Hour
			probes := 0
			o.Ready = func(ctx context.Context, s *docker.Service) error {
				if probes++; probes == 2 {
					_ = s.CopyTo(ctx, docker.File{Target: "/die"}) // the exit may cut its reply off
				}
				if probes >= 2 {
					<-ctx.Done()
					return ctx.Err()
				}
				return errors.New("the last probe's error")
			}
			spytest.Fails(t, func(t testing.TB) { acquire(t, o) }, "exited with code 7", "bad-config", "the last probe's error")

			o.Command, o.Ready = strings.Fields("warn no-config + exit 8"), nil
			spytest.Fails(t, func(t testing.TB) { acquire(t, o) }, "exited with code 8", "no-config")
			for _, c := range containersLike(t, o) {
				wantGone(t, c.ID)
			}
		})
	}
}

// hurried is a test with little time left.
type hurried struct {
	testing.TB
	deadline time.Time
}

func (h hurried) Deadline() (time.Time, bool) { return h.deadline, true }

func TestAWaitEndsBeforeTheTestsDeadline(t *testing.T) {
	t.Parallel()
	o := serving("idle")
	o.ReadyTimeout = time.Hour
	spytest.Fails(t, func(t testing.TB) { eng.Serve(hurried{t, time.Now().Add(3 * time.Second)}, o) }, "the test's deadline is near")
}

func TestContainersOnANetworkReachEachOtherByAlias(t *testing.T) {
	t.Parallel()
	front, back := eng.Network(t), eng.Network(t)
	o := serving("http 80 hello + idle")
	o.Networks = []docker.Link{{Network: front.Name, Aliases: []string{"web"}}, {Network: back.Name, Aliases: []string{"api"}}}
	eng.Serve(t, o)
	for network, alias := range map[string]string{front.Name: "web", back.Name: "api"} {
		client := probing("get http://" + alias)
		client.Networks = []docker.Link{{Network: network}}
		expect.Equal(t, "the answer of "+alias, eng.Run(t, client), "hello")
	}
	expect.NoError(t, back.Cleanup(t.Context()))
	expect.NoError(t, back.Cleanup(t.Context()))
	o.Networks = o.Networks[1:]
	spytest.Fails(t, func(t testing.TB) { eng.Serve(t, o) }, "the network")
}

func TestAUDPPortAnswers(t *testing.T) {
	t.Parallel()
	o := serving("udp 53 + http 80 x + idle")
	o.Ports = []string{"53/udp"}
	if engine.Of(eng).Endpoint().Scheme() == "ssh" {
		spytest.Fails(t, func(t testing.TB) { eng.Serve(t, o) }, "UDP")
		return
	} else if onCluster && !engine.Of(eng).Cluster().Target().Inside {
		spytest.Fails(t, func(t testing.TB) { eng.Serve(t, o) }, "53/udp from outside the cluster")
		return
	}
	conn := expect.Value(net.Dial("udp", expect.Value(eng.Serve(t, o).AddrOf("53/udp"))(t)))(t)
	defer conn.Close()
	reply := make([]byte, 4)
	expect.Eventually(t, func() error {
		_, err := conn.Write([]byte("ping"))
		deadlineErr := conn.SetReadDeadline(time.Now().Add(time.Second))
		_, readErr := conn.Read(reply)
		return errors.Join(err, deadlineErr, readErr)
	})
	expect.Equal(t, "the reply", string(reply), "ping")
}

func TestARunThatIsCutOffShowsItsOutput(t *testing.T) {
	t.Parallel()
	e := docker.At(t, emulated(t).Host) // which starts a container in no time
	o := docker.Options{Image: emulatedProbe, Command: strings.Fields("say stuck-here + idle")}
	spytest.Fails(t, func(t testing.TB) { e.Run(hurried{t, time.Now().Add(2 * time.Second)}, o) }, "the test's deadline is near", "stuck-here")
}

// The race detector is the judge.
func TestAServiceCanBeUsedWhileItRestarts(t *testing.T) {
	t.Parallel()
	s := eng.Serve(t, serving("http 80 x + idle"))
	var restarts sync.WaitGroup
	var restarted atomic.Bool
	restarts.Go(func() {
		defer restarted.Store(true)
		if err := s.Restart(t.Context(), time.Minute); err != nil {
			t.Error(err)
		}
	})
	for ; !restarted.Load(); time.Sleep(time.Millisecond) {
		if s.Addr() == "" || s.Env == nil {
			t.Error("the service has lost its address or environment")
		}
	}
	restarts.Wait()
	expect.Equal(t, "the answer", get(t, s.Addr()), "x")
}

func TestAnAcquisitionInASynctestBubbleIsRefused(t *testing.T) {
	t.Parallel()
	childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { eng.Serve(t, serving("http 80 x + idle")) })
	}, "-test.timeout=10s"), "acquire it before synctest.Test")
}

func TestExposingInASynctestBubbleIsRefused(t *testing.T) {
	t.Parallel()
	childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { eng.Expose(t, "127.0.0.1:1") })
	}, "-test.timeout=10s"), "acquire it before synctest.Test")
}
