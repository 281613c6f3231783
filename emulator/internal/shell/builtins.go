package shell

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/syntax"
)

// builtins are the commands that change the shell's own state.
var builtins map[string]func(s *shell, args []string) int

func init() { // some of them run commands, so a plain initializer would refer to itself
	builtins = map[string]func(*shell, []string) int{
		":": func(*shell, []string) int { return 0 },
		".": (*shell).source, "source": (*shell).source, "eval": (*shell).eval, "exec": (*shell).exec, "command": (*shell).bypassFunctions,
		"exit":     func(s *shell, args []string) int { panic(exit(s.count(args, *cmp.Or(s.beforeTrap, &s.status)))) },
		"return":   func(s *shell, args []string) int { s.returning = true; return s.count(args, s.status) & 0xff },
		"break":    func(s *shell, args []string) int { return s.leaveLoops(args, false) },
		"continue": func(s *shell, args []string) int { return s.leaveLoops(args, true) },
		"cd":       (*shell).cd, "set": (*shell).set, "shift": (*shell).shift, "unset": (*shell).unset, "read": (*shell).read,
		"umask": (*shell).umask, "type": (*shell).describe, "trap": (*shell).trap, "wait": (*shell).wait, "kill": (*shell).kill,
	}
}

// isBuiltin reports whether the shell runs a command without starting a process.
func isBuiltin(name string) bool {
	return builtins[name] != nil || slices.Contains([]string{"echo", "printf", "test", "[", "true", "false", "pwd"}, name)
}

// count reads an optional number that is not negative.
func (s *shell) count(args []string, fallback int) int {
	if len(args) == 0 {
		return fallback
	}
	n, err := strconv.Atoi(args[0])
	if err != nil || n < 0 {
		s.fatal("Illegal number: %s", args[0])
	}
	return n
}

func (s *shell) leaveLoops(args []string, resume bool) int {
	s.breaking, s.resuming = min(s.count(args, 1), s.loops), resume
	return 0
}

func (s *shell) source(args []string) int {
	if len(args) == 0 {
		s.fatal(".: filename argument required")
	}
	if params := s.params; len(args) > 1 {
		s.params = args[1:]
		defer func() { s.params = params }()
	}
	defer func() { s.returning = false }()
	return s.runNested(s.parseFile(args[0]))
}

func (s *shell) eval(args []string) int { return s.runNested(s.parse(strings.Join(args, " "))) }

func (s *shell) runNested(stmts []*syntax.Stmt) int {
	if len(stmts) == 0 {
		return 0
	}
	s.nested(func() { s.list(stmts) })
	return s.status
}

func (s *shell) exec(args []string) int {
	if len(args) == 0 {
		return 0
	}
	p := s.newProcess(args)
	if clear(s.traps); !s.loneCommand {
		p.Started = p.Container.Now()
	}
	panic(exit(p.spawn(s.ctx, args)))
}

// bypassFunctions is the builtin "command".
func (s *shell) bypassFunctions(args []string) int {
	if len(args) == 0 {
		return 0
	} else if args[0] != "-v" {
		return s.runCommand(args)
	}
	for _, name := range args[1:] {
		found, _ := s.identify(name)
		if found == "" {
			return notFound
		}
		fmt.Fprintln(s.streams[1], found)
	}
	return 0
}

// describe is the builtin "type".
func (s *shell) describe(args []string) (status int) {
	for _, name := range args {
		if found, kind := s.identify(name); found == "" {
			fmt.Fprintf(s.streams[1], "%s: not found\n", name)
			status = notFound
		} else {
			fmt.Fprintln(s.streams[1], name, "is", cmp.Or(kind, found))
		}
	}
	return status
}

// identify returns what a command's name stands for: itself with its kind, or a path.
func (s *shell) identify(name string) (found, kind string) {
	if s.functions[name] != nil {
		return name, "a function"
	} else if isBuiltin(name) {
		return name, "a shell builtin"
	}
	p := s.newProcess(nil)
	return p.which(s.ctx, name), ""
}

func (s *shell) cd(args []string) int {
	to := s.variables["HOME"].value
	if len(args) > 0 {
		to = args[len(args)-1]
	}
	if to == "-" {
		to = s.variables["OLDPWD"].value
		fmt.Fprintln(s.streams[1], to)
	}
	dir := path.Clean(s.process.abs(to))
	f, err := s.process.stat(s.ctx, dir, true)
	if err == nil && !f.Mode.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		s.warn("cd: can't cd to %s: %s", to, reason(err))
		return usageError
	}
	s.assign("OLDPWD", s.process.Dir)
	s.assign("PWD", dir)
	s.process.Dir = dir
	return 0
}

func (s *shell) set(args []string) int {
	if len(args) == 0 {
		s.printVariables("", func(variable) bool { return true })
	} else if params := s.setOptions(args, nil); params != nil {
		s.params = params
	}
	return 0
}

func (s *shell) printVariables(prefix string, selected func(variable) bool) {
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		if v := s.variables[name]; v.set && selected(v) {
			fmt.Fprintf(s.streams[1], "%s%s='%s'\n", prefix, name, strings.ReplaceAll(v.value, "'", `'"'"'`))
		}
	}
}

func (s *shell) shift(args []string) int {
	n := s.count(args, 1)
	if n > len(s.params) {
		return 1
	}
	s.params = s.params[n:]
	return 0
}

func (s *shell) unset(args []string) int {
	for _, name := range args {
		if args[0] == "-f" {
			delete(s.functions, name)
		} else {
			s.assign(name, "") // refuses one that is read only
			delete(s.variables, name)
		}
	}
	return 0
}

// declare runs export, readonly and local.
func (s *shell) declare(clause *syntax.DeclClause) {
	kind := clause.Variant.Value
	if kind != "export" && kind != "readonly" && kind != "local" {
		s.unsupported(clause)
	} else if kind == "local" && len(s.locals) == 0 {
		s.fatal("local: not in a function")
	} else if len(clause.Args) == 0 && kind != "local" {
		s.printVariables(kind+" ", func(v variable) bool { return kind == "export" && v.exported || kind == "readonly" && v.readOnly })
	}
	for _, a := range clause.Args {
		var entries []string
		switch {
		case a.Index != nil || a.Array != nil || a.Append:
			s.unsupported(a)
		case a.Name == nil: // as in: export $(cat .env)
			entries = s.fields([]*syntax.Word{a.Value})
		case a.Naked:
			entries = []string{a.Name.Value}
		default:
			entries = []string{a.Name.Value + "=" + s.text(a.Value)}
		}
		for _, entry := range entries {
			s.declareVariable(kind, entry)
		}
	}
	s.status = 0
}

func (s *shell) declareVariable(kind, entry string) {
	name, value, hasValue := strings.Cut(entry, "=")
	if strings.HasPrefix(name, "-") {
		s.fatal("%s: %v", kind, notSupported("the option "+name))
	} else if !syntax.ValidName(name) {
		s.fatal("%s: %s: bad variable name", kind, name)
	}
	if kind == "local" {
		frame := s.locals[len(s.locals)-1]
		if _, saved := frame[name]; !saved {
			frame[name], s.variables[name] = s.variables[name], variable{exported: s.variables[name].exported}
		}
	}
	if hasValue {
		s.assign(name, value)
	}
	v := s.variables[name]
	v.exported, v.readOnly = v.exported || kind == "export", v.readOnly || kind == "readonly"
	s.variables[name] = v
}

func (s *shell) read(args []string) int {
	options, names, err := parseOptions(args, "rp:", nil)
	if err != nil {
		s.fatal("read: %v", err)
	}
	line, err := readLine(s.streams[0])
	for options['r'] == nil && strings.HasSuffix(line, "\\\n") && err == nil {
		var more string
		more, err = readLine(s.streams[0])
		line = strings.TrimSuffix(line, "\\\n") + more
	}
	line = strings.TrimSuffix(line, "\n")
	separators := s.separators()
	if len(names) == 0 {
		names, separators = []string{"REPLY"}, ""
	}
	isSpace := func(r rune) bool { return strings.ContainsRune(" \t", r) && strings.ContainsRune(separators, r) }
	line = strings.TrimFunc(line, isSpace)
	for i, name := range names {
		end := len(line)
		for at := 0; at < end; at++ {
			if line[at] == '\\' && options['r'] == nil {
				at++
			} else if strings.IndexByte(separators, line[at]) >= 0 {
				end = at
			}
		}
		value, rest := line[:end], strings.TrimLeftFunc(line[end:], isSpace)
		if rest != "" && strings.IndexByte(separators, rest[0]) >= 0 {
			rest = strings.TrimLeftFunc(rest[1:], isSpace)
		}
		if i == len(names)-1 && rest != "" {
			value = line // the last variable gets all the fields that are left
		}
		if line = rest; options['r'] == nil {
			value = s.join(unescape(value))
		}
		s.assign(name, value)
	}
	return oneIf(err != nil)
}

func (s *shell) umask(args []string) int {
	if len(args) == 0 {
		fmt.Fprintf(s.streams[1], "%04o\n", uint32(s.process.Umask))
		return 0
	}
	mask, err := strconv.ParseUint(args[0], 8, 9)
	if err != nil {
		s.fatal("umask: %v", notSupported("a mask that is not octal"))
	}
	s.process.Umask = fs.FileMode(mask)
	return 0
}
