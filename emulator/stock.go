package emulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Stock is the program of a pulled image. It has the commands true, false,
// echo, cat, sleep, env and hostname. Any other main command idles until TERM
// and exits 0; any other exec exits 127. A program of your own can hand it the
// commands that it does not know.
func Stock(ctx context.Context, p *Process) int {
	name, args := path.Base(p.Args[0]), p.Args[1:]
	switch name {
	case "true":
	case "false":
		return 1
	case "echo":
		end := "\n"
		if len(args) > 0 && args[0] == "-n" {
			args, end = args[1:], ""
		}
		fmt.Fprint(p.Stdout, strings.Join(args, " ")+end)
	case "cat":
		return cat(p, args)
	case "sleep":
		return sleep(ctx, p, args)
	case "env", "hostname":
		if len(args) > 0 {
			fmt.Fprintf(p.Stderr, "%s: Mockingbird's stock program takes no arguments here\n", name)
			return 1
		}
		lines := p.Env
		if name == "hostname" {
			lines = []string{p.Hostname}
		}
		fmt.Fprintln(p.Stdout, strings.Join(lines, "\n"))
	default:
		if p.Main {
			return idle(ctx, p)
		}
		fmt.Fprintf(p.Stderr, "%s: not found: Mockingbird's stock program has only true, false, echo, cat, sleep, env and hostname\n", p.Args[0])
		return 127
	}
	return 0
}

func idle(ctx context.Context, p *Process) int {
	for {
		select {
		case <-ctx.Done():
			return killedCode
		case signal := <-p.Signals:
			if signal == syscall.SIGTERM {
				return 0
			}
		}
	}
}

func cat(p *Process, names []string) (exitCode int) {
	if len(names) == 0 {
		names = []string{"-"}
	}
	for _, name := range names {
		if name == "-" {
			if _, err := io.Copy(p.Stdout, p.Stdin); err != nil {
				return 1
			}
			continue
		}
		data, err := p.ReadFile(name)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			reason := failure.Err.Error()
			fmt.Fprintf(p.Stderr, "cat: can't open '%s': %s\n", name, strings.ToUpper(reason[:1])+reason[1:])
			exitCode = 1
		} else if _, err := p.Stdout.Write(data); err != nil {
			return 1
		}
	}
	return exitCode
}

// sleep reads no signals, so as a main process it ignores TERM, like the real
// command.
func sleep(ctx context.Context, p *Process, args []string) int {
	if len(args) == 0 {
		fmt.Fprintln(p.Stderr, "sleep: missing operand")
		return 1
	}
	var seconds float64
	for _, arg := range args {
		number := strings.TrimRight(arg, "smhd")
		unit := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[arg[len(number):]]
		n, err := strconv.ParseFloat(number, 64)
		if err != nil || unit == 0 || cmp.Less(n, 0) {
			fmt.Fprintf(p.Stderr, "sleep: invalid number '%s'\n", arg)
			return 1
		}
		seconds += n * unit
	}
	if seconds > math.MaxInt32 {
		<-ctx.Done()
		return killedCode
	}
	// Counting from the start lets a test move the clock before this goroutine has run.
	if p.sleepUntil(ctx, p.started.Add(time.Duration(seconds*float64(time.Second)))) != nil {
		return killedCode
	}
	return 0
}
