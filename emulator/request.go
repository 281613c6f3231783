package emulator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/common"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const (
	apiVersion    = "1.52"
	minAPIVersion = "1.44"
	engineVersion = "29.1.0"
)

// prepare takes the version out of the path, and drops every request while the
// daemon is unavailable.
func prepare(c *service.Call) error {
	c.APIVersion = apiVersion
	if rest, ok := strings.CutPrefix(c.Path, "/v"); ok {
		if end := strings.IndexByte(rest, '/'); end > 0 && strings.Trim(rest[:end], "0123456789.") == "" {
			c.APIVersion, c.Path = rest[:end], rest[end:]
		}
	}
	if !daemonOf(c.View()).Available {
		return service.ErrDrop
	}
	header := c.Header()
	header["Api-Version"] = []string{apiVersion}
	header["Ostype"] = []string{"linux"}
	header["Docker-Experimental"] = []string{"false"}
	header["Server"] = []string{"Docker/" + engineVersion + " (linux)"}
	switch {
	case before(c, minAPIVersion):
		return refusal.Invalid("client version %s is too old. Minimum supported API version is %s, please upgrade your client to a newer version", c.APIVersion, minAPIVersion)
	case compareVersions(c.APIVersion, apiVersion) > 0:
		return refusal.Invalid("client version %s is too new. Maximum supported API version is %s", c.APIVersion, apiVersion)
	}
	return nil
}

// before reports whether the client speaks an API older than version.
func before(c *service.Call, version string) bool { return compareVersions(c.APIVersion, version) < 0 }

func compareVersions(a, b string) int {
	for a != "" || b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		m, _ := strconv.Atoi(x) // a missing part is zero
		n, _ := strconv.Atoi(y)
		if m != n {
			return cmp.Compare(m, n)
		}
	}
	return 0
}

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

// flag reads a boolean parameter as the engine does: any unknown word is true.
func flag(c *service.Call, name string) bool {
	switch strings.ToLower(strings.TrimSpace(c.Query().Get(name))) {
	case "", "0", "no", "false", "none":
		return false
	}
	return true
}

// refuseParameters answers 501 if one of the named parameters has a value.
func refuseParameters(c *service.Call, operation string, names ...string) error {
	for _, name := range names {
		if c.Query().Get(name) != "" {
			return refusal.NotModelled("%s %s", operation, name)
		}
	}
	return nil
}

// decode reads a JSON body with the engine's checks and words. No body leaves v alone.
func decode(c *service.Call, v any) error {
	contentType := c.Request.Header.Get("Content-Type")
	if contentType != "application/json" && (contentType != "" || len(c.Body) > 0) {
		if media, _, err := mime.ParseMediaType(contentType); err != nil {
			return refusal.Invalid("malformed Content-Type header (%s): %v", contentType, err)
		} else if media != "application/json" {
			return refusal.Invalid("unsupported Content-Type header (%s): must be 'application/json'", contentType)
		}
	}
	if len(c.Body) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(c.Body))
	switch err := decoder.Decode(v); {
	case errors.Is(err, io.EOF):
		return refusal.Invalid("invalid JSON: got EOF while reading request body")
	case err != nil:
		return refusal.Invalid("invalid JSON: %v", err)
	case decoder.More():
		return refusal.Invalid("unexpected content after JSON")
	}
	return nil
}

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
	if err := mutate(c, change); errors.Is(err, errUnchanged) {
		return c.Status(service.StatusOf(err))
	} else if err != nil {
		return err
	}
	return c.Status(status)
}

// errUnchanged rolls back a start or stop that has nothing to do.
var errUnchanged = service.Errorf(http.StatusNotModified, "not modified")

// short is the form of an id that the engine shows to people.
func short(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
}
