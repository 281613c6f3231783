// Package upkeep is the command zukhruf: ps, prune and doctor.
package upkeep

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

const usage = `usage: zukhruf <command> [flags]

  ps      list shared servers, runs, kept fixtures and caches
  prune   remove dead runs and kept fixtures, and more on request
  doctor  say which engine is used, and whether tests can reach its ports

The engine is the one that the Docker CLI selects. "zukhruf <command> -h" lists flags.
`

// command declares its flags, and returns what runs once they are parsed.
type command func(*flag.FlagSet) func(context.Context, io.Writer) error

// Main runs the command line and returns the exit status: 1 for a failure, 2
// for a mistake in args.
func Main(args []string, stdout, stderr io.Writer) int {
	commands := map[string]command{"ps": psCommand, "prune": pruneCommand, "doctor": doctorCommand}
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
	case flags.NArg() > 0:
		fmt.Fprintf(stderr, "%s takes no argument, but got %q\n", flags.Name(), flags.Arg(0))
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, stdout); err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", flags.Name(), err)
		return 1
	}
	return 0
}

func selectedEngine(ctx context.Context) (*engine.Engine, error) {
	endpoint, _, err := engine.Select()
	if err != nil {
		return nil, err
	}
	return engine.Open(ctx, endpoint)
}
