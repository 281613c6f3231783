package sqldb

import (
	"context"
	"net"
	"strings"
	"sync/atomic"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/sys/accept"
)

// maxInspected is the size of the largest message whose SQL is inspected. A
// larger message is assumed to hold seed rows.
const maxInspected = 1 << 20

// interceptor relays the connections of a schema's Go code to the common
// server. It blocks any statement that would change the whole server, since the
// tests that are running there would see the change at once. The schema is then
// applied again on a server apart.
//
// It cannot see statements that are sent over TLS or built on the server. Their
// changes are detected after the code has returned, and the server is retired.
type interceptor struct {
	frame     func(start []byte) (size, sql int)
	syntax    sqlscript.Syntax
	forbidden func(statement string) bool

	listener net.Listener
	close    func()      // closes the listener and all relayed connections
	caught   atomic.Bool // a statement has been blocked
}

// intercept starts an interceptor for the server, on a loopback port.
func (s *sqlServer) intercept(plan *migration.Plan) (*interceptor, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d := s.dialect
	i := &interceptor{frame: d.Protocol.Frame, syntax: d.Migration.Syntax, listener: listener}
	i.forbidden = func(statement string) bool {
		// A Func often belongs to one test, and may fail that test on any error. So
		// only a Migrator is stopped for changes that running tests are unlikely to
		// notice, such as a new role.
		return d.Protocol.ChangesSetting(statement, s.admin.User) || plan.Scope != migration.OneProcess && d.ServerWide(statement)
	}
	i.close = accept.Serve(listener, func(ctx context.Context, client *net.TCPConn) {
		accept.Relay(ctx, client, s.admin.Addr(), i.inspector())
	})
	return i, nil
}

// inspector returns a function to call with each chunk that one client sends.
// The function returns false for the chunk that completes a forbidden message,
// so the server never receives all of that message.
func (i *interceptor) inspector() func(sent []byte) bool {
	var pending []byte
	skip := 0 // how many bytes of the current message remain to be passed over
	return func(sent []byte) bool {
		pending = append(pending, sent...)
		for {
			skipped := min(skip, len(pending))
			pending, skip = pending[skipped:], skip-skipped
			size, sql := i.frame(pending)
			switch {
			case size == 0:
				return true
			case sql == 0 || size > maxInspected:
			case size > len(pending):
				return true
			case i.isForbidden(string(pending[min(sql, size):size])):
				i.caught.Store(true)
				return false
			}
			skip = size
		}
	}
}

// isForbidden reports whether a message holds a forbidden statement. The SQL in
// a message is surrounded by NUL bytes and binary fields.
func (i *interceptor) isForbidden(message string) bool {
	for field := range strings.SplitSeq(message, "\x00") {
		script := sqlscript.Script{Syntax: i.syntax, Text: strings.TrimLeftFunc(field, func(r rune) bool { return r < ' ' })}
		for statement, err := range script.Statements() {
			if err == nil && i.forbidden(statement.SQL) {
				return true
			}
		}
	}
	return false
}
