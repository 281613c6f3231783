package server

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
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
// through one shell there, which also shows that the session is alive: the shell
// ends when its input closes, however this process dies.
//
// It holds no templates, so entries need only some of their fields. Those are
// names and ids of ours, which need no quoting.
type fileLedger struct {
	input  *io.PipeWriter
	output *bufio.Scanner
	turn   chan struct{} // has an element while a command is under way
	hangUp context.CancelFunc
	ended  chan struct{}
}

// openFileLedger starts the shell of the admin session id.
func (s *Shared) openFileLedger(ctx context.Context, id string) (*fileLedger, error) {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	life, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()
	wait, err := s.Exec(life, engine.Command{Args: []string{"sh"}, Stdin: stdin, Stdout: stdout})
	if err != nil {
		hangUp()
		return nil, err
	}
	l := &fileLedger{input: input, output: bufio.NewScanner(output), turn: make(chan struct{}, 1), hangUp: hangUp, ended: make(chan struct{})}
	context.AfterFunc(life, func() { _, _ = input.Close(), output.Close() })
	go func() {
		defer close(l.ended)
		defer hangUp()
		_, _ = wait() // the next command reports that the shell has ended
	}()
	_, err = l.run(ctx, fmt.Sprintf("%strap 'rm -f owner.%s' EXIT; trap exit HUP PIPE; : >owner.%[2]s; echo %d >last_use", fileLedgerScript, id, time.Now().UnixMicro()))
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// run runs a command in the shell, and returns the lines that it printed.
func (l *fileLedger) run(ctx context.Context, command string) (lines []string, err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer context.AfterFunc(ctx, l.hangUp)() // or the next command would read this one's output
	const end = "end of output"
	if _, err := fmt.Fprintf(l.input, "%s\necho %s\n", command, end); err == nil {
		for l.output.Scan() {
			if l.output.Text() == end {
				return lines, nil
			}
			lines = append(lines, l.output.Text())
		}
	}
	return nil, errors.New("the shell that keeps the server's ledger has ended")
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
	lines, err := l.run(ctx, fmt.Sprintf("echo %s >entry.%s && echo added", entryLine(e), e.Name))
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
	_, err := l.run(ctx, "rm -f entry."+e.Name)
	return err
}

// Alive reports whether the shell of the session id still runs.
func (l *fileLedger) Alive(ctx context.Context, id string) (bool, error) {
	lines, err := l.run(ctx, "[ -e owner."+id+" ] && echo alive")
	return len(lines) > 0, err
}

// Close ends the shell.
func (l *fileLedger) Close() error {
	l.hangUp()
	<-l.ended
	return nil
}
