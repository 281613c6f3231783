package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// shell is the state of a shell or a subshell. It is for one goroutine.
type shell struct {
	ctx     context.Context
	process Process // its Env and streams are not used: see variables and streams

	name        string // $0
	bash        bool   // it was started as bash
	loneCommand bool   // its script is one external command, which counts as started with the shell
	params      []string
	variables   map[string]variable
	functions   map[string]*syntax.Stmt
	options     map[string]bool // by their names in "set -o"
	streams     map[int]stream
	traps       map[int]string // by signal; 0 is EXIT
	jobs        []*job

	status      int  // $?
	substituted int  // the status of the current command's last command substitution
	beforeTrap  *int // while a trap runs, the status that a plain "exit" gives
	lastJob     int  // $!
	tested      int  // above zero where "set -e" does not apply, as in a condition

	locals    []map[string]variable // for each running function, the values to restore
	loops     int
	breaking  int  // how many loops are still to be left
	resuming  bool // the last of those goes on with its next round
	returning bool
}

type variable struct {
	value                   string
	set, exported, readOnly bool
}

// exit is the value of the panic that ends a shell. [shell.run] recovers it.
type exit int

// fatal reports an error that ends the shell.
func (s *shell) fatal(format string, args ...any) {
	s.warn(format, args...)
	panic(exit(usageError))
}

func (s *shell) warn(format string, args ...any) {
	fmt.Fprintf(s.streams[2], "%s: %s\n", s.name, fmt.Sprintf(format, args...))
}

// unsupported ends the shell at syntax that it cannot run.
func (s *shell) unsupported(node syntax.Node) {
	s.fatal("line %d, column %d: %v", node.Pos().Line(), node.Pos().Col(), notSupported("this extension of POSIX"))
}

// sh is the command that starts a shell.
func sh(c *call) error {
	s := &shell{
		ctx: c.ctx, process: c.Process, name: c.Args[0], bash: c.name == "bash",
		variables: map[string]variable{}, functions: map[string]*syntax.Stmt{}, options: map[string]bool{}, traps: map[int]string{},
		streams: map[int]stream{0: {reader: c.Stdin}, 1: {writer: c.Stdout}, 2: {writer: c.Stderr}},
	}
	for _, entry := range append(slices.Clip(c.Env), "PWD="+c.Dir) {
		name, value, _ := strings.Cut(entry, "=")
		s.variables[name] = variable{value: value, set: true, exported: true}
	}
	s.variables["IFS"] = variable{value: " \t\n", set: true}
	return exitCode(s.run(func() {
		switch args := s.setOptions(c.operands, startLetters); {
		case s.options["command"] && len(args) == 0:
			s.fatal("-c requires an argument")
		case s.options["command"]:
			if len(args) > 1 {
				s.name, s.params = args[1], args[2:]
			}
			s.runCommandString(s.parse(args[0]))
		case len(args) == 0 || s.options["stdin"]:
			s.params = args
			s.runStdin()
		default:
			s.name, s.params = args[0], args[1:]
			s.list(s.parseFile(args[0]))
		}
	}))
}

// run runs body as the whole life of the shell, and returns its exit code.
func (s *shell) run(body func()) int {
	s.catchExit(body)
	if trap := s.traps[0]; trap != "" && s.ctx.Err() == nil {
		s.returning, s.breaking = false, 0
		s.catchExit(func() { s.runTrap(trap) })
	}
	return s.status
}

func (s *shell) catchExit(body func()) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case exit:
			s.status = int(cause) & 0xff
		default: // subshells have goroutines of their own, where a panic would end the emulator
			s.warn("panic: %v", cause)
			s.status = usageError
		}
	}()
	body()
}

func (s *shell) subshell() *shell {
	sub := *s
	sub.variables, sub.functions, sub.options, sub.streams = maps.Clone(s.variables), maps.Clone(s.functions), maps.Clone(s.options), maps.Clone(s.streams)
	sub.traps, sub.jobs, sub.locals, sub.beforeTrap, sub.process.Signals = map[int]string{}, slices.Clone(s.jobs), nil, nil, nil
	for _, frame := range s.locals {
		sub.locals = append(sub.locals, maps.Clone(frame))
	}
	return &sub
}

func parse(script string) ([]*syntax.Stmt, error) {
	if len(script) > maxScript {
		return nil, fmt.Errorf("a script can have at most %d bytes", maxScript)
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	} else if at := falseComment(file, script); at > 0 {
		return parse(script[:at] + `\` + script[at:])
	}
	return file.Stmts, nil
}

// falseComment returns the offset of a # inside a word, as in "$url"#top,
// that the parser took for a comment, or else zero. Its early releases do that.
func falseComment(file *syntax.File, script string) (at int) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if comment, ok := node.(*syntax.Comment); ok && at == 0 {
			if i := int(comment.Hash.Offset()); i > 0 && i < len(script) && script[i] == '#' && strings.IndexByte(" \t\n;&|()`", script[i-1]) < 0 {
				at = i
			}
		}
		return true
	})
	return at
}

func (s *shell) parse(script string) []*syntax.Stmt {
	stmts, err := parse(script)
	if err != nil {
		s.fatal("syntax error: %v", err)
	}
	return stmts
}

func (s *shell) parseFile(name string) []*syntax.Stmt {
	script, err := s.process.readFile(s.ctx, name)
	if err != nil {
		s.fatal("can't open '%s': %s", name, reason(err))
	}
	return s.parse(string(script))
}

// runCommandString runs the script of "sh -c". Like real shells, it lets a lone
// external command replace the shell, so that the command gets the signals.
func (s *shell) runCommandString(stmts []*syntax.Stmt) {
	if len(stmts) == 1 && !stmts[0].Background && !stmts[0].Negated {
		if c, ok := stmts[0].Cmd.(*syntax.CallExpr); ok && len(c.Args) > 0 && c.Args[0].Lit() != "" && !isBuiltin(c.Args[0].Lit()) {
			s.loneCommand = true
			c.Args = slices.Insert(c.Args, 0, &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: "exec"}}})
		}
	}
	s.list(stmts)
}

// runStdin runs each command as soon as all its lines have come.
func (s *shell) runStdin() {
	for script := ""; ; {
		line, err := readLine(s.streams[0])
		if script += line; err == nil && incomplete(script) {
			continue
		}
		if s.list(s.parse(script)); err != nil {
			return
		}
		script = ""
	}
}

// incomplete reports whether a further line would be part of the script's last command.
func incomplete(script string) bool {
	stmts, err := parse(script + ":\n")
	if err == nil {
		return len(stmts) == 0 || int(stmts[len(stmts)-1].Pos().Offset()) < len(script)
	}
	cause, _ := errors.AsType[syntax.ParseError](err)
	return cause.Incomplete || strings.HasPrefix(cause.Text, "unclosed here-document")
}

// The letters of the options that "set" takes, and of those that sh takes as well.
var (
	setLetters   = map[rune]string{'a': "allexport", 'e': "errexit", 'f': "noglob", 'u': "nounset", 'x': "xtrace"}
	startLetters = map[rune]string{'c': "command", 's': "stdin", 'i': "interactive", 'l': "login"}
)

// setOptions applies the options at the start of args, and returns the rest.
// That is nil if there is neither an operand nor "--".
func (s *shell) setOptions(args []string, further map[rune]string) []string {
	for len(args) > 0 {
		arg := args[0]
		if arg == "--" || arg == "-" {
			return args[1:]
		} else if !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+") {
			return args
		}
		args = args[1:]
		for _, letter := range arg[1:] {
			name := cmp.Or(setLetters[letter], further[letter])
			if letter == 'o' && len(args) > 0 && (args[0] == "pipefail" || slices.Contains(slices.Collect(maps.Values(setLetters)), args[0])) {
				name, args = args[0], args[1:]
			} else if name == "" {
				s.fatal("%v", notSupported("the option "+arg))
			}
			s.options[name] = arg[0] == '-'
		}
	}
	return nil
}

func (s *shell) assign(name, value string) {
	v := s.variables[name]
	if v.readOnly {
		s.fatal("%s: is read only", name)
	}
	s.variables[name] = variable{value: value, set: true, exported: v.exported || s.options["allexport"]}
}

// newProcess returns the settings of a command that the shell starts.
func (s *shell) newProcess(args []string) Process {
	p := s.process
	p.Args, p.Env, p.Stdin, p.Stdout, p.Stderr = args, nil, s.streams[0], s.streams[1], s.streams[2]
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		if v := s.variables[name]; v.exported && v.set {
			p.Env = append(p.Env, name+"="+v.value)
		}
	}
	return p
}

// nested runs a function, a trap or an eval, any of which may recurse.
func (s *shell) nested(body func()) {
	if s.process.Depth++; s.process.Depth > maxDepth {
		s.fatal("%v", errTooDeep)
	}
	defer func() { s.process.Depth-- }()
	body()
}
