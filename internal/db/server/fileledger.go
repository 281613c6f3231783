package server

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

// ledgerFolder is where fileLedgerScript keeps its files. It is a tmpfs, so that
// any user can write there.
const ledgerFolder = "/zukhruf-ledger"

//go:embed fileledger.sh
var fileLedgerScript string

// fileLedgerScripts returns the scripts of a server whose parts dropScript removes.
func fileLedgerScripts(dropScript string) inventory.Scripts {
	functions := "drop_script=" + shell.Quote(dropScript) + "\n" + fileLedgerScript
	return inventory.Scripts{Reap: functions + `each_entry reap_entry "$@"`, List: functions + "list_entries", Keep: functions + `keep_entry "$@"`}
}

// fileLedger is a [ledger.Ledger] in a folder of the server's container. It works
// through one shell there, which also shows that the session is alive.
//
// It holds no templates, so entries need only some of their fields. Those are
// names and ids of ours, which need no quoting.
type fileLedger struct {
	shells  *ledgerShells
	session string

	open     context.Context // ends at Close
	close    context.CancelFunc
	commands sync.WaitGroup

	mu      sync.Mutex // held while a command runs
	current *ledgerShell
}

func openFileLedger(ctx context.Context, shells *ledgerShells, session string) (*fileLedger, error) {
	l := &fileLedger{shells: shells, session: session}
	l.open, l.close = context.WithCancel(context.Background())
	if _, err := l.run(ctx, ":"); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// run runs a command in the shell, and returns the lines that it printed. If ctx
// ends first the command still finishes, because other tests go on using the shell.
func (l *fileLedger) run(ctx context.Context, command string) ([]string, error) {
	var lines []string
	done := make(chan error, 1)
	l.commands.Go(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		err := context.Cause(ctx)
		if err == nil {
			lines, err = l.runLocked(command)
		}
		done <- err
	})
	select {
	case err := <-done:
		return lines, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// runLocked starts another shell if the last one has ended, as it does when a proxy
// in front of the engine closes a quiet connection.
func (l *fileLedger) runLocked(command string) (lines []string, err error) {
	if l.current != nil {
		if lines, err = l.current.run(command); err == nil {
			return lines, nil
		}
	}
	if l.current, err = l.shells.start(l.open, l.session); err != nil {
		return nil, err
	}
	return l.current.run(command)
}

// runScript runs a script in a subshell, and returns what it printed on both streams.
func (l *fileLedger) runScript(ctx context.Context, script string, args []string) (string, error) {
	command := "(set --"
	for _, arg := range args {
		command += " " + shell.Quote(arg)
	}
	lines, err := l.run(ctx, command+"; eval "+shell.Quote(script)+`) </dev/null 2>&1; printf '\n%s\n' $?`)
	if err != nil {
		return "", err
	}
	last := len(lines) - 1
	output := strings.TrimSuffix(strings.Join(lines[:last], "\n"), "\n")
	if lines[last] != "0" {
		return output, fmt.Errorf("exit code %s: %s", lines[last], output)
	}
	return output, nil
}

func entryLine(e ledger.Entry) string {
	return fmt.Sprintf("%s %s %d %s", e.State, e.Run, e.Stamp, e.Owner)
}

func (l *fileLedger) Entries(ctx context.Context) (entries []ledger.Entry, err error) {
	lines, err := l.run(ctx, `each_entry eval 'echo "$name $state $run $stamp $owner"'`)
	for _, line := range lines {
		var e ledger.Entry
		if _, err := fmt.Sscan(line, &e.Name, &e.State, &e.Run, &e.Stamp, &e.Owner); err != nil {
			return nil, fmt.Errorf("the entry %q: %w", line, err)
		}
		e.ID = e.Name
		entries = append(entries, e)
	}
	return entries, err
}

func (l *fileLedger) Add(ctx context.Context, e ledger.Entry) (bool, error) {
	lines, err := l.run(ctx, fmt.Sprintf("add_entry %s '%s'", e.Name, entryLine(e)))
	if err == nil && len(lines) == 0 {
		err = errors.New("cannot write to " + ledgerFolder)
	}
	return err == nil, err
}

func (l *fileLedger) Swap(ctx context.Context, old, next ledger.Entry) (bool, error) {
	lines, err := l.run(ctx, fmt.Sprintf("swap_entry %s %s %s '%s'", old.Name, old.State, old.Owner, entryLine(next)))
	return len(lines) > 0, err
}

func (l *fileLedger) Remove(ctx context.Context, e ledger.Entry) error {
	_, err := l.run(ctx, "remove_entry "+e.Name)
	return err
}

// Alive reports whether the shell of the session id still runs.
func (l *fileLedger) Alive(ctx context.Context, id string) (bool, error) {
	lines, err := l.run(ctx, "session_alive "+id+" && echo alive")
	return len(lines) > 0, err
}

// Close ends the shell.
func (l *fileLedger) Close() error {
	l.close()
	l.commands.Wait()
	return nil
}
