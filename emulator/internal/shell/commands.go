package shell

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"syscall"
)

// command is an external command. Each follows BusyBox's wording, and refuses
// an option that it does not have.
type command struct {
	run func(*call) error
	// options is in the form of getopt: letters, with a colon after one that takes a
	// value. With a leading "+", options end at the first operand. With noOptions,
	// every argument is an operand.
	options string
}

const noOptions = "-"

var commands map[string]command

func init() { // some of them run commands, so a plain initializer would refer to itself
	commands = map[string]command{
		"sh": {sh, noOptions}, "ash": {sh, noOptions}, "bash": {sh, noOptions},
		"test": {test, noOptions}, "[": {test, noOptions}, "expr": {expr, noOptions},
		"true":  {func(*call) error { return nil }, noOptions},
		"false": {func(*call) error { return exitCode(1) }, noOptions},

		"basename": {basename, "+"}, "chmod": {chmod, noOptions}, "chown": {chown, "R"}, "cp": {cp, "afprR"}, "dirname": {dirname, ""},
		"find": {find, noOptions}, "ln": {ln, "sfn"}, "ls": {ls, "1aAdlnp"}, "mkdir": {mkdir, "pm:"}, "mktemp": {mktemp, "d"}, "mv": {mv, "f"},
		"pwd": {pwd, "LP"}, "readlink": {readlink, "f"}, "rm": {rm, "frR"}, "rmdir": {rmdir, ""}, "stat": {stat, "Lc:"}, "touch": {touch, "c"},

		"awk": {awk, "+F:"}, "base64": {base64Command, "dw:"}, "cat": {cat, ""}, "cmp": {compare, "s"}, "cut": {cut, "c:d:f:s"},
		"echo": {echo, noOptions}, "grep": {grep, "cEe:FhilnoqsvwxH"}, "head": {head, "n:c:"}, "md5sum": {checksum, ""},
		"printf": {printf, noOptions}, "sed": {sed, "Ee:inr"}, "seq": {seq, noOptions}, "sha256sum": {checksum, ""}, "sort": {sortLines, "nru"},
		"tail": {tail, "n:c:fF"}, "tee": {tee, "a"}, "tr": {tr, "+cds"}, "uniq": {uniq, "c"}, "wc": {wc, "clw"}, "yes": {yes, noOptions},

		"date": {date, "u"}, "env": {env, "+iu:"}, "hostname": {hostname, "i"}, "id": {id, "gGnu"}, "printenv": {printenv, ""},
		"sleep": {sleep, noOptions}, "timeout": {timeout, "+"}, "uname": {uname, "mns"}, "which": {which, ""}, "whoami": {whoami, ""},
		"xargs": {xargs, "+n:r"},

		"curl": {curl, "fsSLIo:X:H:d:m:"}, "nc": {nc, "vzw:"}, "nslookup": {nslookup, ""}, "wget": {wget, "qO:T:t:"},
	}
}

// call is one run of a command.
type call struct {
	Process
	ctx      context.Context
	name     string
	options  map[byte][]string
	operands []string
	failed   bool // an error has been reported, and the command has gone on
}

// exitCode is the error of a command that has nothing more to say.
type exitCode int

func (e exitCode) Error() string { return "exit code " + strconv.Itoa(int(e)) }

// usage is an error in a command's arguments.
type usage string

func (u usage) Error() string { return string(u) }

func notSupported(what string) error {
	return usage(what + " is not supported by Mockingbird's stock program")
}

const errOperands = usage("wrong number of operands")

func (cmd command) call(ctx context.Context, p Process) int {
	c := &call{Process: p, ctx: ctx, name: path.Base(p.Args[0]), operands: p.Args[1:]}
	var err error
	if cmd.options != noOptions {
		c.options, c.operands, err = parseOptions(expandCount(c.name, c.operands), cmd.options, longOptions[c.name])
	}
	if err == nil {
		err = cmd.run(c)
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	_, misused := errors.AsType[usage](err)
	switch {
	case ctx.Err() != nil:
		return killed
	case errors.Is(err, syscall.EPIPE):
		return brokenPipe
	case err != nil:
		fmt.Fprintf(c.Stderr, "%s: %v\n", c.name, err)
		return 1 + oneIf(misused)
	}
	return oneIf(c.failed)
}

// expandCount rewrites "head -5" as "head -n5".
func expandCount(name string, args []string) []string {
	if len(args) > 0 && (name == "head" || name == "tail") {
		if n, err := strconv.Atoi(args[0]); err == nil && n < 0 {
			return append([]string{"-n" + args[0][1:]}, args[1:]...)
		}
	}
	return args
}

// parseOptions returns the values of each option, by letter. long gives the
// letter of each long option, with its colon.
func parseOptions(args []string, letters string, long map[string]string) (options map[byte][]string, operands []string, err error) {
	options = map[byte][]string{}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			return options, append(operands, args...), nil
		case len(arg) < 2 || arg[0] != '-':
			if operands = append(operands, arg); strings.HasPrefix(letters, "+") {
				return options, append(operands, args...), nil
			}
			continue
		}
		known, cluster := letters, arg[1:]
		if name, value, _ := strings.Cut(arg, "="); long[name] != "" {
			known, cluster = long[name], long[name][:1]+value
		}
		for cluster != "" {
			letter, value := cluster[0], ""
			at := strings.IndexByte(known, letter)
			if cluster = cluster[1:]; at < 0 || letter == ':' || letter == '+' {
				return nil, nil, notSupported("the option " + arg)
			}
			if strings.HasPrefix(known[at+1:], ":") {
				if value, cluster = cluster, ""; value == "" && len(args) == 0 {
					return nil, nil, usage("the option " + arg + " needs a value")
				} else if value == "" {
					value, args = args[0], args[1:]
				}
			}
			options[letter] = append(options[letter], value)
		}
	}
	return options, operands, nil
}

// has reports whether any of these options was given.
func (c *call) has(letters string) bool {
	return strings.ContainsFunc(letters, func(letter rune) bool { return c.options[byte(letter)] != nil })
}

// value returns an option's last value.
func (c *call) value(letter byte, fallback string) string {
	if values := c.options[letter]; values != nil {
		return values[len(values)-1]
	}
	return fallback
}

func (c *call) println(words ...any) error {
	_, err := fmt.Fprintln(c.Stdout, words...)
	return err
}

// report says what went wrong with a file, if err is not nil. The command goes
// on, and exits with 1. problem has a %s for the name.
func (c *call) report(problem, name string, err error) {
	if err != nil {
		c.failed = true
		fmt.Fprintf(c.Stderr, "%s: %s: %s\n", c.name, fmt.Sprintf(problem, name), reason(err))
	}
}

// eachInput calls do for each of the operands that can be opened, or for stdin if
// there are none. The name of stdin is "-".
func (c *call) eachInput(do func(name string, input io.Reader) error) error {
	if len(c.operands) == 0 {
		return do("-", c.Stdin)
	}
	for _, name := range c.operands {
		input, err := c.Stdin, error(nil)
		if name != "-" {
			input, err = c.open(c.ctx, name)
		}
		if err != nil {
			c.report("can't open '%s'", name, err)
		} else if err := do(name, input); err != nil {
			return err
		}
	}
	return nil
}

// eachLine calls do for each line of the inputs, without its newline.
func (c *call) eachLine(do func(line string) error) error {
	return c.eachInput(func(_ string, input io.Reader) error {
		return scanLines(input, func(line string) error { return do(strings.TrimSuffix(line, "\n")) })
	})
}

// errEnough, from the function given to scanLines, ends it with no error.
var errEnough = errors.New("no more lines are needed")

// scanLines calls do for each line as soon as it has come, with its newline if it has one.
func scanLines(input io.Reader, do func(line string) error) error {
	lines := bufio.NewReader(&lineLimiter{input: input})
	for {
		line, err := lines.ReadString('\n')
		if line != "" && (err == nil || errors.Is(err, io.EOF)) {
			err = cmp.Or(do(line), err)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// lineLimiter fails once its input has had more than maxData bytes without a newline.
type lineLimiter struct {
	input  io.Reader
	length int // of the current line
}

func (l *lineLimiter) Read(data []byte) (int, error) {
	n, err := l.input.Read(data)
	if at := bytes.LastIndexByte(data[:n], '\n'); at >= 0 {
		l.length = n - at - 1
	} else if l.length += n; l.length > maxData {
		return 0, syscall.ENOMEM
	}
	return n, err
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("invalid number '%s'", text)
	}
	return n, nil
}
