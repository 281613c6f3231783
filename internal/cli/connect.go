package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/term"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

const connectUsage = `usage: zukhruf connect [NAME | TEST] [-- arguments for the client]

It opens a kept database in its dialect's own client, such as psql. "zukhruf ps"
lists the names. If only one database is kept, it need not be named.
`

// clientStatus is the exit status of a client that has failed. The client has printed its
// own error.
type clientStatus int

func (s clientStatus) Error() string { return fmt.Sprintf("the client exited with status %d", int(s)) }

func connectCommand(clientArgs []string) command {
	return func(flags *flag.FlagSet) func(context.Context, io.Writer) error {
		stderr := flags.Output()
		flags.Usage = func() { fmt.Fprint(stderr, connectUsage) }
		return func(ctx context.Context, stdout io.Writer) error {
			var s survey // each note names its engine, so the selected one is not asked
			listErr := errors.Join(s.addRecords(map[string]*runEntry{}), s.addKept())
			k, older, err := chooseDatabase(s.Kept, flags.Arg(0))
			if err != nil {
				return errors.Join(err, listErr)
			}
			if older > 0 {
				fmt.Fprintf(stderr, "%s: opening the newest of the %d databases that runs have kept for %s\n", flags.Name(), older+1, k.Test)
			}
			if k.client == nil {
				return fmt.Errorf("an earlier release kept database %s, and did not note how to reach it; its URL is in the log of %s", k.Name, k.Test)
			}
			k.client = slices.Concat(k.client, clientArgs)
			if k.container == "" {
				return k.runLocalClient(stdout, stderr)
			}
			return k.runClientInContainer(ctx, stdout, stderr)
		}
	}
}

// chooseDatabase finds the database that has this name, or belongs to this test.
// If the test has failed several times it takes the last, and counts the others.
func chooseDatabase(kept []keptEntry, wanted string) (_ keptEntry, older int, _ error) {
	all := slices.DeleteFunc(slices.Clone(kept), func(k keptEntry) bool { return k.Kind != run.Database && k.Kind != inventory.PartNoun })
	matches := slices.DeleteFunc(slices.Clone(all), func(k keptEntry) bool { return wanted != "" && k.Name != wanted && k.Test != wanted })
	switch {
	case len(all) == 0:
		return keptEntry{}, 0, errors.New("no database is kept; run the failing test with ZUKHRUF_TESTING_KEEP=failed")
	case len(matches) == 0:
		return keptEntry{}, 0, fmt.Errorf("%q is neither a kept database nor its test; these are kept:%s", wanted, listDatabases(all))
	}
	newest, others := matches[len(matches)-1], matches[:len(matches)-1]
	if slices.ContainsFunc(others, func(k keptEntry) bool { return k.Test != newest.Test || k.keptBy == newest.keptBy }) {
		return keptEntry{}, 0, fmt.Errorf("name one of these databases:%s", listDatabases(matches))
	}
	return newest, len(others), nil
}

func listDatabases(databases []keptEntry) string {
	var list strings.Builder
	for _, k := range databases {
		fmt.Fprintf(&list, "\n  %s  %s", k.Name, k.Test)
	}
	return list.String()
}

// runLocalClient runs the client on this machine. It takes no context, because Ctrl-C
// reaches the client too, and the client decides what it means.
func (k keptEntry) runLocalClient(stdout, stderr io.Writer) error {
	cmd := exec.Command(k.client[0], k.client[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, stdout, stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return clientStatus(exit.ExitCode())
	} else if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("install %s, or open %s with another client: %w", k.client[0], k.Name, err)
	}
	return err
}

func (k keptEntry) runClientInContainer(ctx context.Context, stdout, stderr io.Writer) error {
	e, err := engine.Open(ctx, k.endpoint)
	if err != nil {
		return err
	}
	command := engine.Command{Args: k.client, Env: k.clientEnv, Stdin: os.Stdin, Stdout: stdout, Stderr: stderr}
	inputFD, inputIsTerminal := term.GetFdInfo(os.Stdin)
	if e.Local() {
		// The client shares this terminal, so Ctrl-C reaches it too, and it decides what that means.
		ctx, command.Env = context.WithoutCancel(ctx), append(command.Env, "TERM="+os.Getenv("TERM"))
	} else if outputFD, outputIsTerminal := term.GetFdInfo(stdout); inputIsTerminal && outputIsTerminal {
		// The terminal in the container does the echoing and the line editing.
		before, err := term.MakeRaw(inputFD)
		if err != nil {
			return err
		}
		defer term.RestoreTerminal(inputFD, before) //nolint:errcheck // it fails only if the terminal has gone
		command.TerminalSize = func() (rows, columns uint) {
			size, err := term.GetWinsize(outputFD)
			if err != nil {
				return 0, 0
			}
			return uint(size.Height), uint(size.Width)
		}
	}
	wait, err := e.Exec(ctx, k.container, command)
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) {
		return fmt.Errorf("the server of %s %s is not running: %w", k.Kind, k.Name, err)
	} else if err != nil {
		return err
	}
	status, err := wait()
	if err == nil && status != 0 {
		return clientStatus(status)
	}
	return err
}
