package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command is an emulator's command line: mockingbird-<Name> serve [flags].
type Command struct {
	Name string
	Port int // the default for --port

	// Flags, if set, adds the provider's own flags.
	Flags func(*flag.FlagSet)

	// New starts the service, with the options that the flags have set.
	New func(Options) (*Runtime, error)
}

// Main runs the command until SIGINT or SIGTERM, and returns its exit code.
func (cmd Command) Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	start := cmd.New
	cmd.New = func(o Options) (*Runtime, error) {
		// Left alone, the garbage collector lets the process grow to twice what it holds.
		if limit := o.Limits.MaxMemoryBytes; os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(limit + limit/4 + 64<<20)
		}
		return start(o)
	}
	return cmd.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

// Run serves until ctx ends. It returns 0 then and for help, 2 for a usage
// error, and 1 if the emulator could not start or close.
func (cmd Command) Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	program := "mockingbird-" + cmd.Name
	var line commandLine
	flags := line.flags(cmd)
	switch err := line.parse(flags, args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(stdout, "Usage: %s serve [flags]\n\n", program)
		flags.SetOutput(stdout)
		flags.PrintDefaults()
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "%s: %v\nSee %s serve --help.\n", program, err, program)
		return 2
	}
	if err := line.serve(ctx, cmd, stdout); err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", program, err)
		return 1
	}
	return 0
}

type commandLine struct {
	options           Options
	host, socket, log string
	port              uint
	document          string

	// edits are the changes that flags such as --seed make to the controls. They
	// apply after --admin-controls has been read.
	edits []func(*Controls) error
}

// flagVariables maps a flag to the environment variable that gives its default.
var flagVariables = map[string]string{
	"admin-prefix":   "MOCKINGBIRD_ADMIN_PREFIX",
	"admin-key":      "MOCKINGBIRD_ADMIN_KEY",
	"seed":           "MOCKINGBIRD_SEED",
	"admin-controls": "MOCKINGBIRD_ADMIN_CONTROLS",
}

func (l *commandLine) flags(cmd Command) *flag.FlagSet {
	f := flag.NewFlagSet(cmd.Name, flag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.StringVar(&l.host, "host", "127.0.0.1", "the `address` to listen on")
	f.UintVar(&l.port, "port", uint(cmd.Port), "the `port` to listen on; 0 picks a free one")
	f.StringVar(&l.socket, "socket", "", "listen on a Unix socket at this absolute `path` instead")
	f.Func("allow-host", "a host `name` that requests may use, besides localhost; may be repeated", func(name string) error {
		l.options.AllowedHosts = append(l.options.AllowedHosts, name)
		return nil
	})
	f.StringVar(&l.options.AdminPrefix, "admin-prefix", DefaultAdminPrefix, "the `path` of the admin routes")
	f.StringVar(&l.options.AdminKey, "admin-key", "", "the `key` that admin requests must give")
	f.StringVar(&l.document, "admin-controls", "", "the controls at boot, as `JSON` or a file's name")
	f.StringVar(&l.log, "log", "pretty", "the `format` of the request log: pretty, json or off")
	f.BoolFunc("log-requests", "the same as --log json", func(string) error { return f.Set("log", "json") })
	l.controlFlags(f)
	l.limitFlags(f)
	if cmd.Flags != nil {
		cmd.Flags(f)
	}
	for name, variable := range flagVariables {
		f.Lookup(name).Usage += " ($" + variable + ")"
	}
	return f
}

func (l *commandLine) limitFlags(f *flag.FlagSet) {
	limits := &l.options.Limits
	*limits, _ = Limits{}.withDefaults() // the defaults are valid
	f.Var((*byteSize)(&limits.MaxMemoryBytes), "max-memory", "the `size` of all records, history and request bodies together")
	f.Var((*byteSize)(&limits.MaxBodyBytes), "max-body", "the `size` of a request's body")
	f.Var((*byteSize)(&limits.MaxUploadBytes), "max-upload", "the `size` of an uploaded archive or snapshot")
	f.DurationVar(&limits.BodyTimeout, "body-timeout", limits.BodyTimeout, "how long a request's body may take to arrive")
	f.IntVar(&limits.MaxHeaderBytes, "max-header-bytes", limits.MaxHeaderBytes, "the `number` of bytes in a request's headers")
	f.DurationVar(&limits.HeaderTimeout, "header-timeout", limits.HeaderTimeout, "how long a request's headers may take to arrive")
	f.DurationVar(&limits.IdleTimeout, "idle-timeout", limits.IdleTimeout, "how long an unused connection stays open")
	f.IntVar(&limits.MaxConnections, "max-connections", limits.MaxConnections, "the `number` of open connections")
	f.IntVar(&l.options.MaxCheckpoints, "max-checkpoints", defaultKept, "the `number` of checkpoints that each namespace keeps")
	f.IntVar(&l.options.JournalSize, "journal-size", defaultKept, "the `number` of requests that each namespace's journal keeps")
}

func (l *commandLine) controlFlags(f *flag.FlagSet) {
	edit := func(declare func(string, string, func(string) error), name, usage string, apply func(*Controls, string) error) {
		declare(name, usage, func(value string) error {
			l.edits = append(l.edits, func(c *Controls) error {
				if err := apply(c, value); err != nil {
					return fmt.Errorf("--%s: %w", name, err)
				}
				return nil
			})
			return nil
		})
	}
	edit(f.Func, "seed", "the `number` that decides ids, fault rates and jitter", func(c *Controls, v string) error {
		return parseInto(&c.Seed, v, parseSeed)
	})
	edit(f.Func, "clock", "start the clock at this `instant`", func(c *Controls, v string) (err error) {
		ensure(&c.Clock).Set, err = parseInstant(v)
		return err
	})
	edit(f.BoolFunc, "freeze", "freeze the clock", func(c *Controls, v string) error {
		return parseInto(&ensure(&c.Clock).Freeze, v, strconv.ParseBool)
	})
	edit(f.Func, "auto-advance", "move the clock by this `duration` before each request", func(c *Controls, v string) error {
		return parseInto(&ensure(&c.Clock).AutoAdvance, v, parseDuration)
	})
	edit(f.Func, "latency", "delay each request by this `duration`", func(c *Controls, v string) (err error) {
		ensure(&c.Latency).Delay, err = parseDuration(v)
		return err
	})
	edit(f.Func, "jitter", "and by up to this `duration` more", func(c *Controls, v string) (err error) {
		ensure(&c.Latency).Jitter, err = parseDuration(v)
		return err
	})
	edit(f.BoolFunc, "virtual-time", "let injected waits move the clock and take no real time", func(c *Controls, v string) error {
		return parseInto(&c.VirtualTime, v, strconv.ParseBool)
	})
	edit(f.Func, "fault", "add a `fault`: a status, drop, a preset, key=value pairs or JSON; may be repeated", func(c *Controls, v string) error {
		fault, err := parseFault(v)
		c.Faults = append(c.Faults, fault)
		return err
	})
	edit(f.Func, "snapshot", "start from a snapshot, as `JSON` or a file's name", func(c *Controls, v string) error {
		c.Snapshot = &Snapshot{}
		return readDocument(v, c.Snapshot)
	})
}

// readDocument decodes text, which is either a JSON object or the name of a
// file that holds one.
func readDocument(text string, v any) (err error) {
	data := []byte(text)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		if data, err = os.ReadFile(text); err != nil {
			return err
		}
	}
	return decodeStrict(data, v)
}

func (l *commandLine) parse(flags *flag.FlagSet, args []string) error {
	switch {
	case len(args) == 0:
		return errors.New("a command is needed")
	case args[0] == "help" || args[0] == "-h" || args[0] == "-help" || args[0] == "--help":
		return flag.ErrHelp
	case args[0] != "serve":
		return fmt.Errorf("unknown command %q", args[0])
	}
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, variable := range flagVariables {
		if value := os.Getenv(variable); value != "" && !given[name] {
			if err := flags.Set(name, value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	switch limits := l.options.Limits; {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case given["socket"] && (given["host"] || given["port"]):
		return errors.New("--socket cannot go with --host or --port")
	case l.host == "":
		return errors.New("--host is empty: for all interfaces, give 0.0.0.0")
	case min(limits.MaxHeaderBytes, limits.MaxConnections, l.options.MaxCheckpoints) <= 0:
		return errors.New("--max-header-bytes, --max-connections and --max-checkpoints must be above 0")
	case min(limits.BodyTimeout, limits.HeaderTimeout, limits.IdleTimeout) <= 0:
		return errors.New("--body-timeout, --header-timeout and --idle-timeout must be above 0")
	case l.options.JournalSize < 0:
		return errors.New("--journal-size must not be negative")
	case l.port > 65535:
		return fmt.Errorf("--port %d is out of range", l.port)
	case l.log != "pretty" && l.log != "json" && l.log != "off":
		return fmt.Errorf("--log takes pretty, json or off, not %q", l.log)
	}
	var boot struct {
		Controls
		Namespaces map[string]Controls
	}
	if l.document != "" {
		if err := readDocument(l.document, &boot); err != nil {
			return fmt.Errorf("--admin-controls: %w", err)
		}
	}
	for _, edit := range l.edits {
		if err := edit(&boot.Controls); err != nil {
			return err
		}
	}
	l.options.JournalSize = cmp.Or(l.options.JournalSize, -1) // in Options, 0 is the default
	l.options.Controls, l.options.Namespaces = boot.Controls, boot.Namespaces
	l.options.AllowedHosts = append(l.options.AllowedHosts, l.host)
	return nil
}

func (l *commandLine) serve(ctx context.Context, cmd Command, stdout io.Writer) error {
	var output sync.Mutex
	if l.log != "off" {
		l.options.OnRequest = func(e Entry) {
			output.Lock()
			defer output.Unlock()
			logRequest(stdout, l.log, e)
		}
	}
	rt, err := cmd.New(l.options)
	if err != nil {
		return err
	}
	network, address, scheme := "tcp", net.JoinHostPort(l.host, strconv.Itoa(int(l.port))), "http://"
	if l.socket != "" {
		network, address, scheme = "unix", l.socket, "unix://"
	}
	output.Lock() // scripts read the address from the first line, so no request may be logged before it
	bound, err := rt.Listen(network, address)
	if err == nil {
		fmt.Fprintf(stdout, "%s emulator listening on %s%s\n", cmd.Name, scheme, bound)
		if l.socket == "" && l.log == "pretty" {
			fmt.Fprintf(stdout, "admin page at %s%s%s/ui\n", scheme, bound, rt.options.AdminPrefix)
		}
	}
	output.Unlock()
	if err == nil {
		<-ctx.Done()
	}
	return errors.Join(err, rt.Close())
}

func logRequest(w io.Writer, format string, e Entry) {
	if format == "json" {
		_ = json.NewEncoder(w).Encode(e) // a closed log is no reason to stop serving
		return
	}
	status := strconv.Itoa(e.Status)
	if e.Status == 0 {
		status = "drop"
	}
	// Quoting keeps a path's control characters away from the terminal.
	line := fmt.Sprintf("%s %s %s %q %v", e.At.Format(time.TimeOnly), status, e.Method, e.Path, e.Duration.Round(time.Microsecond))
	if e.Namespace != DefaultNamespace {
		line += " ns=" + e.Namespace
	}
	if e.FaultID != "" {
		line += fmt.Sprintf(" fault=%q", e.FaultID)
	}
	fmt.Fprintln(w, line)
}
