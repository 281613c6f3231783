// Package cli is the command zukhruf: ps, connect, prune and doctor.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

const usage = `usage: zukhruf <command> [flags]

  ps       list shared servers, runs, kept fixtures and caches
  connect  open a kept database in its own client, such as psql
  prune    remove dead runs and kept fixtures, and more on request
  doctor   check the engine and its ports, and list the ways to run each database

The engine is the one that tests would use: see ZUKHRUF_TESTING_ENGINE, or else the
Docker CLI's. "zukhruf <command> -h" lists flags.
`

// command declares its flags, and returns what runs once they are parsed.
type command func(*flag.FlagSet) func(context.Context, io.Writer) error

// Main runs the command line and returns the exit status: 1 for a failure, 2
// for a mistake in args, or that of the client which connect ran.
func Main(args []string, stdout, stderr io.Writer) int {
	var clientArgs []string
	if i := slices.Index(args, "--"); i > 0 && args[0] == "connect" {
		args, clientArgs = args[:i], args[i+1:]
	}
	commands := map[string]command{"ps": psCommand, "connect": connectCommand(clientArgs), "prune": pruneCommand, "doctor": doctorCommand}
	switch {
	case len(args) == 0:
		fmt.Fprint(stderr, usage)
		return 2
	case args[0] == "help" || args[0] == "-h" || args[0] == "-help" || args[0] == "--help":
		fmt.Fprint(stdout, usage)
		return 0
	case commands[args[0]] == nil:
		fmt.Fprintf(stderr, "zukhruf: there is no command %q\n%s", args[0], usage)
		return 2
	}
	flags := flag.NewFlagSet("zukhruf "+args[0], flag.ContinueOnError)
	flags.SetOutput(stderr)
	run := commands[args[0]](flags)
	switch err := flags.Parse(args[1:]); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case args[0] == "connect" && flags.NArg() > 1:
		fmt.Fprintf(stderr, "%s takes one name, but also got %q; put -- before arguments for the client\n", flags.Name(), flags.Arg(1))
		return 2
	case args[0] != "connect" && flags.NArg() > 0:
		fmt.Fprintf(stderr, "%s takes no argument, but got %q\n", flags.Name(), flags.Arg(0))
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := run(ctx, stdout)
	if status, ok := errors.AsType[clientStatus](err); ok {
		return int(status)
	} else if err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", flags.Name(), err)
		return 1
	}
	return 0
}

func selectedEngine(ctx context.Context) (*engine.Engine, error) {
	endpoint, _, err := engine.SelectForServers()
	if err != nil {
		return nil, err
	}
	return engine.Open(ctx, endpoint)
}
