package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// The agent is this same program, started again, and it ends when its pipe from this process
// closes. It runs kubectl proxy, forwards ports, and shows the cluster that this process is
// alive. In this process, that work would leave goroutines for a leak check to find, and
// would stop at a debugger's breakpoint.
const agentRole reexec.Role = "kubernetes-agent"

func init() { agentRole.Serve(runAgent) }

// agentRequest asks the agent for one thing. The first request has Target.
type agentRequest struct {
	Target       *Target
	Renew        *renewal
	Heartbeat    *heartbeat
	Forward      *podPort
	CloseForward int // a loopback port
}

type agentReply struct {
	Socket string // of kubectl proxy
	Port   int    // of a new forward
	Error  string
}

// agent is this process's connection to its agent, which starts at the first request.
type agent struct {
	target Target

	mu      sync.Mutex // held from a request until its reply
	process *exec.Cmd  // nil while no agent runs
	pipe    *os.File
	replies *os.File
	decoder *json.Decoder
}

// proxySocket starts the agent, and returns the path at which its kubectl proxy listens.
func (a *agent) proxySocket(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.start(ctx)
}

func (a *agent) ask(ctx context.Context, r agentRequest) (agentReply, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.process == nil {
		if _, err := a.start(ctx); err != nil {
			return agentReply{}, err
		}
	}
	return a.exchange(r)
}

func (a *agent) start(ctx context.Context) (socket string, err error) {
	requestsIn, requests, err1 := os.Pipe()
	replies, repliesOut, err2 := os.Pipe()
	cmd, err := agentRole.Command()
	if err = errors.Join(err1, err2, err); err == nil {
		err = reexec.PassFiles(cmd, requestsIn, repliesOut)
	}
	if err == nil {
		err = cmd.Start()
	}
	_, _ = requestsIn.Close(), repliesOut.Close()
	a.pipe, a.replies, a.decoder = requests, replies, json.NewDecoder(replies)
	var reply agentReply
	if err == nil {
		a.process = cmd
		// The agent first runs other packages' init functions, which may hang.
		keep := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
		if reply, err = a.exchange(agentRequest{Target: &a.target}); !keep() {
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		a.end()
	}
	return reply.Socket, err
}

func (a *agent) exchange(r agentRequest) (reply agentReply, err error) {
	if err = json.NewEncoder(a.pipe).Encode(r); err == nil {
		err = a.decoder.Decode(&reply)
	}
	if err != nil {
		return reply, fmt.Errorf("the process that keeps the connection to the cluster has ended: %w", err)
	} else if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

// end closes the pipes, and waits for the agent if one runs. The caller holds mu.
func (a *agent) end() {
	_, _ = a.pipe.Close(), a.replies.Close()
	if a.process != nil {
		_ = a.process.Wait() // it is ended only after another error
		a.process = nil
	}
}

func (a *agent) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end()
}

func runAgent(args []string) error {
	// A cancelled job may signal the whole control group, while the test still has to clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	files, err := reexec.PassedFiles(args)
	if err != nil {
		return err
	}
	requests, replies := json.NewDecoder(files[0]), json.NewEncoder(files[1])
	var server agentServer
	defer server.stopProxy()
	for {
		var r agentRequest
		if requests.Decode(&r) != nil {
			return nil
		}
		reply, err := server.serve(r)
		if err != nil {
			reply.Error = err.Error()
		}
		_ = replies.Encode(reply) // if the parent has died, the next read says so
	}
}

// agentServer is the state of the agent's process.
type agentServer struct {
	api       *api
	folder    *scratch.Dir // holds the proxy's socket
	proxy     *proctree.Tree
	listeners map[int]func() // stops the forward at each loopback port
}

func (s *agentServer) serve(r agentRequest) (reply agentReply, err error) {
	switch {
	case r.Target != nil:
		s.listeners = map[int]func(){}
		if !r.Target.serviceAccount() {
			if reply.Socket, err = s.startProxy(*r.Target); err != nil {
				return reply, err
			}
		}
		s.api, err = newAPI(r.Target.Namespace, reply.Socket)
	case r.Renew != nil:
		go s.api.renew(*r.Renew)
	case r.Heartbeat != nil:
		go s.api.beat(*r.Heartbeat)
	case r.Forward != nil:
		var stop func()
		if reply.Port, stop, err = s.api.listen(*r.Forward); err == nil {
			s.listeners[reply.Port] = stop
		}
	case s.listeners[r.CloseForward] != nil:
		s.listeners[r.CloseForward]()
		delete(s.listeners, r.CloseForward)
	}
	return reply, err
}

// startProxy returns once kubectl proxy listens on a socket that only this user can reach.
func (s *agentServer) startProxy(t Target) (socket string, err error) {
	kubectl, err := findKubectl()
	if err != nil {
		return "", err
	}
	if s.folder, socket, err = scratch.NewSocket(); err != nil {
		return "", err
	}
	output, err := os.Create(filepath.Join(s.folder.Path, "output"))
	if err != nil {
		return "", err
	}
	defer output.Close()
	s.proxy, err = proctree.Start(context.Background(), proctree.Spec{
		Path: kubectl, Env: append(os.Environ(), "KUBECONFIG="+t.Kubeconfig),
		// By default the proxy rejects exec, because a web page could reach its port. It has none here.
		Args: []string{"proxy", "--context=" + t.Context, "--unix-socket=" + socket, "--disable-filter", "--append-server-path"},
	}, output)
	if err != nil {
		return "", err
	}
	for ; !s.proxy.HasExited(); time.Sleep(2 * time.Millisecond) {
		if conn, err := net.Dial("unix", socket); err == nil {
			return socket, conn.Close()
		}
	}
	exit, _ := s.proxy.Wait()
	text, _ := os.ReadFile(output.Name())
	return "", fmt.Errorf("kubectl proxy %v: %s", exit, cmp.Or(strings.TrimSpace(string(text)), "it printed nothing"))
}

// stopProxy ignores errors, since nobody is left to tell.
func (s *agentServer) stopProxy() {
	if s.proxy != nil {
		_ = s.proxy.Stop(context.Background(), 0)
	}
	if s.folder != nil {
		_ = s.folder.Remove()
	}
}
