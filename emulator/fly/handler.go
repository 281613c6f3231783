package fly

import (
	"net/http"
	"strconv"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// object is a reply that needs no type of its own.
type object = map[string]any

var okReply = object{"ok": true}

// scope is a request to an app that exists, and the transaction that serves it.
type scope struct {
	*service.Call
	tx  *service.Tx
	app app
}

func enter(c *service.Call, tx *service.Tx) (scope, error) {
	a, ok := apps.Get(tx, c.Param("app"))
	if !ok {
		return scope{}, notFound("app")
	}
	return scope{c, tx, a}, nil
}

// key is the id of one of the app's records that is unique only within it.
func (s scope) key(name string) string { return s.app.Name + "/" + name }

// read serves what fn finds in an app.
func read[T any](fn func(scope) (T, error)) service.Handler {
	return func(c *service.Call) error {
		s, err := enter(c, c.View())
		if err != nil {
			return err
		}
		reply, err := fn(s)
		if err != nil {
			return err
		}
		return c.JSON(http.StatusOK, reply)
	}
}

// write runs fn as an accepted mutation of an app. Its result is the body,
// unless the status is one that Fly sends without.
func write[T any](status int, fn func(scope) (T, error)) service.Handler {
	return func(c *service.Call) error {
		var reply T
		err := c.Update(func(tx *service.Tx) error {
			s, err := enter(c, tx)
			if err == nil {
				tx.Accept()
				reply, err = fn(s)
			}
			return err
		})
		switch {
		case err != nil:
			return err
		case status == http.StatusNoContent || status == http.StatusAccepted:
			return c.Status(status)
		}
		return c.JSON(status, reply)
	}
}

// none is the result of a write that has nothing to say.
type none = struct{}

func (s scope) machine() (machine, error) {
	m, ok := machines.Get(s.tx, s.Param("machine"))
	if !ok || m.App != s.app.Name {
		return machine{}, notFound("machine")
	}
	s.Annotate("machineId", m.ID)
	return m, nil
}

func onMachine[T any](fn func(scope, machine) (T, error)) func(scope) (T, error) {
	return func(s scope) (reply T, err error) {
		m, err := s.machine()
		if err != nil {
			return reply, err
		}
		return fn(s, m)
	}
}

func readMachine[T any](fn func(scope, machine) (T, error)) service.Handler {
	return read(onMachine(fn))
}

// writeMachine refuses a machine that is on its way out.
func writeMachine[T any](status int, fn func(scope, machine) (T, error)) service.Handler {
	return write(status, onMachine(func(s scope, m machine) (reply T, err error) {
		if m.State == destroying {
			return reply, refusal.Invalid("machine %s is being destroyed", m.ID)
		}
		return fn(s, m)
	}))
}

// writeLeased is writeMachine for the operations that a lease guards.
func writeLeased[T any](fn func(scope, machine) (T, error)) service.Handler {
	return writeMachine(http.StatusOK, func(s scope, m machine) (reply T, err error) {
		if err := s.checkLease(m); err != nil {
			return reply, err
		}
		return fn(s, m)
	})
}

// flag reads a boolean of the query.
func flag(c *service.Call, name string) bool {
	on, _ := strconv.ParseBool(c.Query().Get(name))
	return on
}
