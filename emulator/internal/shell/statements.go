package shell

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (s *shell) unwinding() bool { return s.breaking > 0 || s.returning }

func (s *shell) list(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		if s.statement(stmt); s.unwinding() {
			return
		}
	}
}

// holds runs stmts as a condition.
func (s *shell) holds(stmts ...*syntax.Stmt) bool {
	s.tested++
	s.list(stmts)
	s.tested--
	return s.status == 0
}

func (s *shell) statement(stmt *syntax.Stmt) {
	if s.ctx.Err() != nil {
		panic(exit(killed))
	}
	plain := *stmt
	switch {
	case stmt.Background:
		plain.Background = false
		s.startJob(&plain)
	case stmt.Negated:
		plain.Negated = false
		if held := s.holds(&plain); !s.unwinding() {
			s.status = oneIf(held)
		}
	default:
		ran := s.foreground(stmt)
		if s.status != 0 && s.options["errexit"] && s.tested == 0 && !s.unwinding() && (!ran || failsByItself(stmt.Cmd)) {
			panic(exit(s.status))
		}
	}
	s.takeSignals()
}

// failsByItself reports whether "set -e" looks at the status of the command. In
// the other commands, it has already looked at the parts.
func failsByItself(cmd syntax.Command) bool {
	switch cmd := cmd.(type) {
	case *syntax.BinaryCmd:
		return cmd.Op == syntax.Pipe
	case *syntax.Block, *syntax.IfClause, *syntax.WhileClause, *syntax.ForClause, *syntax.CaseClause:
		return false
	}
	return true
}

// foreground runs a command with its redirections, and reports whether those succeeded.
func (s *shell) foreground(stmt *syntax.Stmt) bool {
	s.substituted = 0
	var args []string
	if simple, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		args = s.fields(simple.Args)
	}
	undo, err := s.redirect(stmt.Redirs)
	if !slices.Equal(args, []string{"exec"}) { // which makes them permanent
		defer undo()
	}
	if err != nil {
		s.warn("%v", err)
		if s.status = 1; len(args) > 0 && args[0] == "exec" {
			panic(exit(s.status))
		}
		return false
	}
	switch cmd := stmt.Cmd.(type) {
	case nil:
		s.status = 0
	case *syntax.CallExpr:
		s.simple(cmd.Assigns, args)
	case *syntax.DeclClause:
		s.declare(cmd)
	case *syntax.FuncDecl:
		s.functions[cmd.Name.Value], s.status = cmd.Body, 0
	case *syntax.Block:
		s.list(cmd.Stmts)
	case *syntax.Subshell:
		sub := s.subshell()
		s.status = sub.run(func() { sub.list(cmd.Stmts) })
	case *syntax.BinaryCmd:
		s.binary(cmd)
	case *syntax.IfClause:
		s.ifClause(cmd)
	case *syntax.WhileClause:
		s.loop(cmd.Do, func() bool { return s.holds(cmd.Cond...) != cmd.Until })
	case *syntax.ForClause:
		s.forClause(cmd)
	case *syntax.CaseClause:
		s.caseClause(cmd)
	case *syntax.ArithmCmd:
		s.status = oneIf(s.arithmetic(cmd.X) == 0)
	case *syntax.TestClause:
		s.status = oneIf(!s.extendedTest(cmd.X))
	default:
		s.unsupported(cmd)
	}
	return true
}

func (s *shell) binary(cmd *syntax.BinaryCmd) {
	switch cmd.Op {
	case syntax.AndStmt, syntax.OrStmt:
		if s.holds(cmd.X) == (cmd.Op == syntax.AndStmt) && !s.unwinding() {
			s.statement(cmd.Y)
		}
	case syntax.Pipe:
		s.pipeline(cmd.X, cmd.Y)
	default:
		s.unsupported(cmd)
	}
}

func (s *shell) pipeline(from, to *syntax.Stmt) {
	release, err := s.process.Container.Reserve()
	if err != nil {
		s.fatal("can't fork: %s", reason(err))
	}
	defer release()
	between, writer, reader := newPipe(), s.subshell(), s.subshell()
	writer.streams[1], reader.streams[0] = stream{writer: between}, stream{reader: between}
	wrote := make(chan int, 1)
	go func() {
		defer between.closeWrite()
		wrote <- writer.run(func() { writer.statement(from) })
	}()
	s.status = reader.run(func() { reader.statement(to) })
	between.closeRead()
	if status := <-wrote; s.options["pipefail"] {
		s.status = cmp.Or(s.status, status)
	}
}

func (s *shell) ifClause(clause *syntax.IfClause) {
	for ; clause != nil; clause = clause.Else {
		held := len(clause.Cond) == 0 || s.holds(clause.Cond...)
		if s.unwinding() {
			return
		} else if held {
			s.list(clause.Then)
			return
		}
	}
	s.status = 0
}

// loop runs body as long as next returns true.
func (s *shell) loop(body []*syntax.Stmt, next func() bool) {
	s.loops++
	defer func() { s.loops-- }()
	for status := 0; ; status = s.status {
		if more := next(); !s.unwinding() {
			if !more {
				s.status = status
				return
			}
			s.list(body)
		}
		if s.breaking > 0 {
			if s.breaking--; s.breaking > 0 || !s.resuming {
				return
			}
		} else if s.returning {
			return
		}
	}
}

func (s *shell) forClause(clause *syntax.ForClause) {
	over, ok := clause.Loop.(*syntax.WordIter)
	if !ok || clause.Select {
		s.unsupported(clause)
	}
	items := s.params
	if over.InPos.IsValid() {
		items = s.fields(over.Items)
	}
	s.loop(clause.Do, func() bool {
		if len(items) == 0 {
			return false
		}
		s.assign(over.Name.Value, items[0])
		items = items[1:]
		return true
	})
}

func (s *shell) caseClause(clause *syntax.CaseClause) {
	subject := s.text(clause.Word)
	for _, item := range clause.Items {
		if item.Op != syntax.Break {
			s.unsupported(item)
		}
		if !slices.ContainsFunc(item.Patterns, func(w *syntax.Word) bool { return s.matcher(w)(subject) }) {
			continue
		} else if len(item.Stmts) == 0 {
			break
		}
		s.list(item.Stmts)
		return
	}
	s.status = 0
}

func (s *shell) assignment(a *syntax.Assign) {
	if a.Index != nil || a.Array != nil || a.Append {
		s.unsupported(a)
	}
	s.assign(a.Name.Value, s.text(a.Value))
}

// simple runs a simple command. With a command name, the assignments hold only
// for that command.
func (s *shell) simple(assigns []*syntax.Assign, args []string) {
	before := map[string]variable{}
	for _, a := range assigns {
		name := a.Name.Value
		if _, repeated := before[name]; !repeated && len(args) > 0 {
			before[name] = s.variables[name]
		}
		if s.assignment(a); len(args) > 0 {
			s.variables[name] = variable{value: s.variables[name].value, set: true, exported: true}
		}
	}
	if len(args) == 0 {
		s.status = s.substituted
		return
	}
	defer maps.Copy(s.variables, before)
	if s.options["xtrace"] {
		fmt.Fprintln(s.streams[2], "+", strings.Join(args, " "))
	}
	if body := s.functions[args[0]]; body != nil {
		s.callFunction(body, args[1:])
	} else {
		s.status = s.runCommand(args)
	}
}

func (s *shell) callFunction(body *syntax.Stmt, args []string) {
	params, loops := s.params, s.loops
	s.params, s.loops, s.locals = args, 0, append(s.locals, map[string]variable{})
	s.nested(func() { s.statement(body) })
	last := len(s.locals) - 1
	maps.Copy(s.variables, s.locals[last])
	s.params, s.loops, s.locals, s.returning = params, loops, s.locals[:last], false
}

// runCommand runs a builtin or an external command.
func (s *shell) runCommand(args []string) int {
	if builtin := builtins[args[0]]; builtin != nil {
		return builtin(s, args[1:])
	}
	p := s.newProcess(args)
	if !isBuiltin(args[0]) {
		return p.fork().spawn(s.ctx, args)
	}
	status := commands[args[0]].call(s.ctx, p)
	if status == brokenPipe { // the signal would have hit the shell itself
		panic(exit(status))
	}
	return status
}

// oneIf returns 1 for true, and 0 for false.
func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
