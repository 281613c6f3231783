package emulator

import (
	"errors"
	"io"
	"net/http"

	"github.com/moby/moby/api/types/common"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// mutate runs change as a transaction that calls Tx.Accept. Its commit makes a
// checkpoint, and is where a fault can lose the reply.
func mutate(c *service.Call, change func(*service.Tx) error) error {
	return c.Update(func(tx *service.Tx) error {
		tx.Accept()
		return change(tx)
	})
}

// mutateAndReply is mutate for a change that is answered with JSON.
func mutateAndReply[T any](c *service.Call, status int, change func(*service.Tx) (T, error)) error {
	var body T
	if err := mutate(c, func(tx *service.Tx) (err error) {
		body, err = change(tx)
		return err
	}); err != nil {
		return err
	}
	return c.JSON(status, body)
}

// mutateAndReplyStatus is mutate for a change that is answered with a status alone.
func mutateAndReplyStatus(c *service.Call, status int, change func(*service.Tx) error) error {
	return replyStatus(c, status, mutate(c, change))
}

// replyStatus replies with a status alone, unless err is a failure.
func replyStatus(c *service.Call, status int, err error) error {
	if errors.Is(err, errUnchanged) {
		status = http.StatusNotModified
	} else if err != nil {
		return err
	}
	return c.Status(status)
}

// errUnchanged is returned by a start or stop that has nothing to do. It rolls
// the transaction back, and the reply is a 304.
var errUnchanged = service.Errorf(http.StatusNotModified, "not modified")

func writeError(c *service.Call, status int, err error) {
	if c.APIVersion != "" && apiBefore(c, "1.24") {
		c.Header().Set("Content-Type", "text/plain; charset=utf-8")
		c.WriteHeader(status)
		_, _ = io.WriteString(c, err.Error()+"\n")
		return
	}
	_ = c.JSON(status, common.ErrorResponse{Message: err.Error()}) // strings always encode
}

// pageNotFound answers in JSON even to an old API version, because the real
// engine looks for the route before it looks at the version.
func pageNotFound(c *service.Call) error {
	return c.JSON(http.StatusNotFound, common.ErrorResponse{Message: "page not found"})
}
