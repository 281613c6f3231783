package emulator

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// boolParam reads a boolean parameter as the engine does: any unknown word is true.
func boolParam(c *service.Call, name string) bool {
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

// decode reads a JSON body with the engine's checks and error messages. An
// empty body leaves v unchanged.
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
