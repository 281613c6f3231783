package emulator

import (
	"errors"
	"io"
	"net/http"

	"github.com/moby/moby/api/types/common"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// mutate runs a change that counts as accepted if it succeeds, so that a fault
// can lose its reply.
func mutate(c *service.Call, change func(*service.Tx) error) error {
	return c.Update(func(tx *service.Tx) error {
		tx.Accept()
		return change(tx)
	})
}

// reply is mutate for a change that is answered with JSON.
func reply[T any](c *service.Call, status int, change func(*service.Tx) (T, error)) error {
	var body T
	if err := mutate(c, func(tx *service.Tx) (err error) {
		body, err = change(tx)
		return err
	}); err != nil {
		return err
	}
	return c.JSON(status, body)
}

// acknowledge is mutate for a change that is answered with a status alone.
func acknowledge(c *service.Call, status int, change func(*service.Tx) error) error {
	return answer(c, status, mutate(c, change))
}

// answer replies with a status alone, unless err is a failure.
func answer(c *service.Call, status int, err error) error {
	if errors.Is(err, errUnchanged) {
		status = http.StatusNotModified
	} else if err != nil {
		return err
	}
	return c.Status(status)
}

// errUnchanged rolls back a start or stop that has nothing to do.
var errUnchanged = service.Errorf(http.StatusNotModified, "not modified")

func writeError(c *service.Call, status int, err error) {
	if c.APIVersion != "" && before(c, "1.24") {
		c.Header().Set("Content-Type", "text/plain; charset=utf-8")
		c.WriteHeader(status)
		_, _ = io.WriteString(c, err.Error()+"\n")
		return
	}
	_ = c.JSON(status, common.ErrorResponse{Message: err.Error()}) // strings always encode
}

// pageNotFound answers in JSON under any version, because the engine routes first.
func pageNotFound(c *service.Call) error {
	return c.JSON(http.StatusNotFound, common.ErrorResponse{Message: "page not found"})
}
