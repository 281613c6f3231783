// Package refusal names the statuses with which a provider refuses a request.
package refusal

import (
	"fmt"
	"net/http"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// Invalid returns a 400.
func Invalid(format string, args ...any) error {
	return service.Errorf(http.StatusBadRequest, format, args...)
}

// Forbidden returns a 403.
func Forbidden(format string, args ...any) error {
	return service.Errorf(http.StatusForbidden, format, args...)
}

// NotFound returns a 404.
func NotFound(format string, args ...any) error {
	return service.Errorf(http.StatusNotFound, format, args...)
}

// Conflict returns a 409.
func Conflict(format string, args ...any) error {
	return service.Errorf(http.StatusConflict, format, args...)
}

// Failed returns a 500, which the Docker engine gives to every error that it has not classified.
func Failed(format string, args ...any) error {
	return service.Errorf(http.StatusInternalServerError, format, args...)
}

// NotModelled returns the 501 that names what the emulator leaves out.
func NotModelled(format string, args ...any) error {
	return service.Errorf(http.StatusNotImplemented, "Mockingbird: %s is not implemented", fmt.Sprintf(format, args...))
}
