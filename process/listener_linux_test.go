package process_test

import (
	"context"
	"net"
	"strconv"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/process"
)

func TestAnotherProcessOnThePortIsNotTakenForTheProgram(t *testing.T) {
	t.Parallel()
	// The other listener passes the readiness check, and the program is too slow to have failed.
	o, stolen := stealPorts(t, 2, "sleep", "200ms", "serve", "{addr}")
	if s := process.Serve(t, o); len(stolen) != 2 || get(t, s, "/pid") != strconv.Itoa(s.PID()) {
		t.Errorf("it has port %d after losing %v", s.Port, stolen)
	}
}

func TestAChildMayListenForTheProgram(t *testing.T) {
	t.Parallel()
	ports := map[int]bool{}
	o := app("child", ";leave;session;child;,serve,{addr}", "sleep", "1h")
	o.Ready = func(ctx context.Context, s *process.Service) error {
		ports[s.Port] = true
		return process.ReadyHTTP("/healthz")(ctx, s)
	}
	if process.Serve(t, o); len(ports) != 1 {
		t.Errorf("it was started on the ports %v", ports)
	}
}

func TestADaemonElsewhereMayListenForTheProgram(t *testing.T) {
	t.Parallel()
	// The test listens while the program runs, as an engine does for docker run.
	o := app("print", "{port}", "sleep", "1h")
	o.Ready = func(_ context.Context, s *process.Service) error {
		listener, err := net.Listen("tcp", s.Addr())
		if err == nil {
			go func() {
				_, _ = s.Wait(context.Background())
				listener.Close()
			}()
		}
		return err
	}
	s := process.Serve(t, o)
	conn, err := net.Dial("tcp", s.Addr())
	expect.NoError(t, err)
	conn.Close()
}
