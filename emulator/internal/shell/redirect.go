package shell

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/syntax"
)

// stream is what a file descriptor refers to. The zero value is a closed one.
type stream struct {
	reader io.Reader
	writer io.Writer
}

func (s stream) Read(data []byte) (int, error) {
	if s.reader == nil {
		return 0, syscall.EBADF
	}
	return s.reader.Read(data)
}

func (s stream) Write(data []byte) (int, error) {
	if s.writer == nil {
		return 0, syscall.EBADF
	}
	return s.writer.Write(data)
}

// redirect applies redirections up to the first that fails. undo reverts them,
// also after a failure.
func (s *shell) redirect(redirects []*syntax.Redirect) (undo func(), err error) {
	before := map[int]stream{}
	var hangUps []func()
	undo = func() {
		for fd, old := range before {
			s.streams[fd] = old
		}
		for _, hangUp := range hangUps {
			hangUp()
		}
	}
	for _, r := range redirects {
		to, err := s.target(r)
		if err != nil {
			return undo, err
		}
		if conn, ok := to.reader.(net.Conn); ok && r.Op != syntax.DplIn && r.Op != syntax.DplOut {
			// A shell that is killed, as by timeout, must not stay blocked on the connection.
			stop := context.AfterFunc(s.ctx, func() { _ = conn.Close() })
			hangUps = append(hangUps, func() { stop(); _ = conn.Close() })
		}
		for _, fd := range s.descriptors(r) {
			if _, saved := before[fd]; !saved {
				before[fd] = s.streams[fd]
			}
			s.streams[fd] = to
		}
	}
	return undo, nil
}

func (s *shell) descriptors(r *syntax.Redirect) []int {
	switch {
	case r.N != nil:
		fd, err := strconv.Atoi(r.N.Value)
		if err != nil {
			s.unsupported(r)
		}
		return []int{fd}
	case r.Op == syntax.RdrAll || r.Op == syntax.AppAll:
		return []int{1, 2}
	}
	return []int{oneIf(r.Op.String()[0] == '>')}
}

var socketPath = regexp.MustCompile(`^/dev/(tcp|udp)/([^/]+)/([^/]+)$`)

// target opens what a redirection names.
func (s *shell) target(r *syntax.Redirect) (to stream, err error) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		return stream{reader: strings.NewReader(s.hereDocument(r))}, nil
	}
	name, p := s.text(r.Word), s.newProcess(nil)
	switch socket := socketPath.FindStringSubmatch(name); {
	case r.Op == syntax.WordHdoc:
		to.reader = strings.NewReader(name + "\n")
	case r.Op == syntax.DplIn || r.Op == syntax.DplOut:
		fd, notNumber := strconv.Atoi(name)
		if name != "-" {
			if to = s.streams[fd]; notNumber != nil || to.reader == nil && to.writer == nil {
				err = syscall.EBADF
			}
		}
	case socket != nil:
		var conn net.Conn
		conn, err = p.Container.Dial(s.ctx, socket[1], net.JoinHostPort(socket[2], socket[3]))
		to = stream{conn, conn}
	case r.Op == syntax.RdrInOut:
		s.unsupported(r)
	case r.Op == syntax.RdrIn:
		to.reader, err = p.open(s.ctx, name)
	default:
		if to.writer, err = p.create(s.ctx, name, r.Op == syntax.AppOut || r.Op == syntax.AppAll); err != nil {
			return to, fmt.Errorf("can't create %s: %s", name, reason(err))
		}
	}
	if err != nil {
		return to, fmt.Errorf("can't open %s: %s", name, reason(err))
	}
	return to, nil
}

var leadingTabs = regexp.MustCompile(`\n\t+`)

func (s *shell) hereDocument(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	delimiter := r.Word.Lit()
	quoted := delimiter == "" || strings.Contains(delimiter, `\`)
	var text strings.Builder
	for i, part := range r.Hdoc.Parts {
		literal, ok := part.(*syntax.Lit)
		if !ok {
			text.WriteString(s.join(s.expand([]syntax.WordPart{part}, true)))
			continue
		}
		value := literal.Value
		if r.Op == syntax.DashHdoc {
			if value = leadingTabs.ReplaceAllString(value, "\n"); i == 0 {
				value = strings.TrimLeft(value, "\t")
			}
		}
		if !quoted {
			value = hereDocumentEscapes.Replace(value)
		}
		text.WriteString(value)
	}
	return text.String()
}
