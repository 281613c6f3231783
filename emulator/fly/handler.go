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

// appRequest is a request to an app that exists, and the transaction that serves it.
type appRequest struct {
	*service.Call
	tx  *service.Tx
	app app
}

func newAppRequest(c *service.Call, tx *service.Tx) (appRequest, error) {
	a, ok := apps.Get(tx, c.Param("app"))
	if !ok {
		return appRequest{}, notFound("app")
	}
	return appRequest{c, tx, a}, nil
}

// key returns "<app>/<name>", the record id for a name that is unique only
// within the app.
func (s appRequest) key(name string) string { return s.app.Name + "/" + name }

// read makes a handler that finds the request's app, and replies with fn's
// result as JSON.
func read[T any](fn func(appRequest) (T, error)) service.Handler {
	return func(c *service.Call) error {
		s, err := newAppRequest(c, c.View())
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

// write makes a handler that runs fn on the request's app, in a transaction
// that calls Tx.Accept. fn's result is the reply's body, except with status 202
// or 204, for which Fly sends none.
func write[T any](status int, fn func(appRequest) (T, error)) service.Handler {
	return func(c *service.Call) error {
		var reply T
		err := c.Update(func(tx *service.Tx) error {
			s, err := newAppRequest(c, tx)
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

// noBody is the result of a write whose reply has no body.
type noBody = struct{}

func (s appRequest) machine() (machine, error) {
	m, ok := machines.Get(s.tx, s.Param("machine"))
	if !ok || m.App != s.app.Name {
		return machine{}, notFound("machine")
	}
	s.Annotate("machineId", m.ID)
	return m, nil
}

func onMachine[T any](fn func(appRequest, machine) (T, error)) func(appRequest) (T, error) {
	return func(s appRequest) (reply T, err error) {
		m, err := s.machine()
		if err != nil {
			return reply, err
		}
		return fn(s, m)
	}
}

func readMachine[T any](fn func(appRequest, machine) (T, error)) service.Handler {
	return read(onMachine(fn))
}

// writeMachine is write for the request's machine. It refuses a machine that is
// being destroyed.
func writeMachine[T any](status int, fn func(appRequest, machine) (T, error)) service.Handler {
	return write(status, onMachine(func(s appRequest, m machine) (reply T, err error) {
		if m.State == destroying {
			return reply, refusal.Invalid("machine %s is being destroyed", m.ID)
		}
		return fn(s, m)
	}))
}

// writeLeased is writeMachine for the operations that a lease guards.
func writeLeased[T any](fn func(appRequest, machine) (T, error)) service.Handler {
	return writeMachine(http.StatusOK, func(s appRequest, m machine) (reply T, err error) {
		if err := s.checkLease(m); err != nil {
			return reply, err
		}
		return fn(s, m)
	})
}

// boolParam reads a boolean of the query.
func boolParam(c *service.Call, name string) bool {
	on, _ := strconv.ParseBool(c.Query().Get(name))
	return on
}
