// Package supervisor runs go test as one run, and reaps that run when go test
// has ended. It is the whole of the command zukhruf-docker-tests.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// recoveryTimeout is the longest that reaping earlier runs may delay the exit.
const recoveryTimeout = time.Minute

const usage = `usage: zukhruf-docker-tests [-emulate] [go test flags] [packages]

It runs go test, and removes the tests' fixtures before it exits, however they end.

  -emulate  give the tests the Docker emulator for an engine; it runs no databases

"go help testflag" lists the other flags.
`

// Main runs go test with args, on this process's standard streams, and returns
// the status to exit with: go test's own, 128 plus the signal that interrupted
// it, or 1 if the run could not be started or cleaned up.
//
// The argument -emulate is ours: it gives the tests an emulator for an engine.
// Files with the build tag "supervised" are compiled, unless args has -tags.
func Main(args []string) int {
	if len(args) == 1 && slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
		fmt.Print(usage)
		return 0
	}
	status, err := supervise(runtime.GOOS, args)
	if err != nil {
		printError(err)
		return max(status, 1)
	}
	return status
}

func printError(err error) { fmt.Fprintln(os.Stderr, "zukhruf-docker-tests:", err) }

func supervise(goos string, args []string) (status int, err error) {
	if goos == "windows" {
		return 0, errors.New("Windows is not supported: a run is stopped as a process group, which Windows lacks. " + //nolint:staticcheck // a proper noun
			"Use plain go test, where each test process has a watchdog")
	}
	if _, err := acquire.KeepSetting(); err != nil {
		return 0, err
	}
	// From here on no signal but KILL may cut the cleanup short.
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, forwarded...)
	defer signal.Stop(signals)

	flags := startReadingGoFlags()
	r, err := run.Begin()
	if err != nil {
		return 0, err
	}
	args, emulate := cutEmulate(args)
	test := goTest{args: args, env: []string{run.IDVariable + "=" + r.ID, run.DirVariable + "=" + r.Dir}}
	if test.flags, err = flags(); err != nil {
		return 0, errors.Join(err, r.End())
	}
	if emulate {
		host, stop, serveErr := serveEmulator()
		if serveErr != nil {
			return 0, errors.Join(serveErr, r.End())
		}
		defer func() { err = errors.Join(err, stop()) }()
		test.useEmulator(host)
	} else if endpoint, _, err := engine.Select(); err == nil { // a test that needs an engine reports the error
		if endpoint.Scheme() == "ssh" {
			test.onePackageAtATime()
		}
		defer recoverMeanwhile(endpoint, signals)()
	}
	status, err = runGroup(test.command(), signals, r.KillGroupOnDeath)
	return status, errors.Join(err, r.End())
}

// cutEmulate removes -emulate from args. It does not look after -args, where the tests'
// own arguments are.
func cutEmulate(args []string) (rest []string, found bool) {
	for i, arg := range args {
		switch arg {
		case "-args", "--args", "--":
			return args, false
		case "-emulate", "--emulate":
			return slices.Delete(slices.Clone(args), i, i+1), true
		}
	}
	return args, false
}

// recoverMeanwhile reaps earlier runs while the tests build and run. The tests cannot be
// relied on to do that, since their results may all be cached.
func recoverMeanwhile(endpoint engine.Endpoint, signals <-chan os.Signal) (wait func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run.ReapDead(ctx, run.Scope{Endpoint: endpoint}) }()
	return func() {
		defer cancel()
		select {
		case err := <-done:
			if err != nil {
				printError(fmt.Errorf("warning: %w", err))
			}
		case <-signals:
		case <-time.After(recoveryTimeout):
		}
	}
}
