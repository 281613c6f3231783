package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

// runnerRole is that of the process which runs one server, and outlives the test that
// started it. It records the server's output and exit code, and acts on requests. If the
// runner is killed, the server's processes end too.
const runnerRole reexec.Role = "local-server"

func init() { runnerRole.Serve(runServer) }

// startedLine is what a runner prints when its server is running.
const startedLine = "zukhruf: the server has been started"

// stopGrace is how long a server gets after its [Launch.StopSignal].
const stopGrace = 2 * time.Second

// ContainerStart starts a server. Starting one that has been started before does nothing.
func (e *Engine) ContainerStart(ctx context.Context, ref string, _ client.ContainerStartOptions) (none client.ContainerStartResult, _ error) {
	s, err := e.find(ref)
	if err != nil {
		return none, err
	}
	output, runnersEnd, err := os.Pipe()
	if err != nil {
		return none, err
	}
	defer output.Close()
	input, err := os.Open(os.DevNull)
	if err == nil {
		defer input.Close()
		err = runnerRole.Orphan(input, runnersEnd, e.root, s.ID)
	}
	if runnersEnd.Close(); err != nil {
		return none, fmt.Errorf("starting the server's runner: %w", err)
	}
	defer context.AfterFunc(ctx, func() { output.Close() })()
	var printed []string // other packages' init functions may print too
	for lines := bufio.NewScanner(output); lines.Scan(); printed = append(printed, lines.Text()) {
		if strings.HasSuffix(lines.Text(), startedLine) {
			return none, nil
		}
	}
	if _, err := e.find(s.ID); err != nil || ctx.Err() != nil {
		return none, errors.Join(err, context.Cause(ctx))
	}
	return none, fmt.Errorf("the server's runner failed: %s", strings.Join(printed, "\n"))
}

func runServer(args []string) error {
	ctx, e := context.Background(), &Engine{root: args[0]}
	s, err := e.find(args[1])
	if err != nil {
		return err
	}
	// The lock may be held for a moment by a process that asks for the server's state, or for
	// good by another runner, if the process that started that one has died.
	lock := s.runnerLock()
	defer lock.Close()
	for {
		locked, err := lock.TryLock()
		if err != nil {
			return err
		} else if exists(s.path(startedFile)) {
			fmt.Println(startedLine)
			return nil
		} else if locked {
			break
		}
		time.Sleep(time.Millisecond)
	}
	code, err := s.run(ctx)
	if err != nil {
		return err
	}
	// Waiters have the file open, so it is written in place.
	err = os.WriteFile(s.path(exitFile), []byte(strconv.Itoa(code)), 0o600)
	if s.HostConfig.AutoRemove {
		err = errors.Join(err, e.delete(ctx, s))
	}
	return err
}

// run starts the server, and returns its exit code once all its processes are gone.
func (s *server) run(ctx context.Context) (exitCode int, _ error) {
	cmd, err := s.command(ctx, append(s.Config.Entrypoint, s.Config.Cmd...))
	if err != nil {
		return 0, err
	}
	log, err := os.OpenFile(s.path(logFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	output, serversEnd, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	tree, err := proctree.Start(ctx, proctree.Spec{Path: cmd.Path, Args: cmd.Args[1:], Env: cmd.Env, Dir: cmd.Dir, User: serverUser()}, serversEnd)
	if serversEnd.Close(); err != nil {
		// The monitor's error arrives as text. It names the shell even if the folder is at fault.
		if serverUser() != nil && strings.HasSuffix(err.Error(), syscall.EACCES.Error()) {
			err = fmt.Errorf("%w; root's servers run as the user nobody, who must be able to enter every folder above %s (%s moves it)", err, s.dir, DirVariable)
		}
		return 0, err
	}
	recorded := make(chan struct{})
	go func() {
		defer close(recorded)
		recordOutput(log, output)
	}()
	if err = os.WriteFile(s.path(startedFile), nil, 0o600); err == nil {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the process that reads this may have died, and the server is for others too
		fmt.Println(startedLine)
		s.serveRequests(tree)
	}
	_ = tree.Signal(syscall.SIGKILL) // it has usually exited
	err = errors.Join(err, tree.Stop(ctx, 0))
	status, statusErr := tree.Wait()
	select {
	case <-recorded:
	case <-time.After(stopGrace): // a process that could not be killed holds the pipe
	}
	if statusErr != nil {
		return killedCode, err
	}
	return status.Code, err
}

// serveRequests returns when the server has exited, or is to be killed.
func (s *server) serveRequests(tree *proctree.Tree) {
	interval := pollInterval
	if s.HostConfig.AutoRemove { // a shared server idles for an hour, and no test waits for its end
		interval = 100 * time.Millisecond
	}
	for exists(s.path(recordFile)) && !exists(s.path(filesFolder, stopRequest)) {
		if name, err := os.ReadFile(s.path(signalFile)); err == nil && os.Remove(s.path(signalFile)) == nil {
			_ = tree.Signal(signalNamed(string(name))) // this fails only if it has exited
		}
		select {
		case <-tree.Exited():
			return
		case <-time.After(interval):
		}
	}
	launch, _ := launchOf(s.Config.Labels)
	if stop := signalNamed(launch.StopSignal); stop != 0 && tree.Signal(stop) == nil {
		select {
		case <-tree.Exited():
		case <-time.After(stopGrace):
		}
	}
}
