// Package refusal is an error that carries the status with which the engine
// answers it.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
)

// Error is a refused request.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal with the given status.
func New(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// Invalid returns a 400.
func Invalid(format string, args ...any) error { return New(http.StatusBadRequest, format, args...) }

// Forbidden returns a 403.
func Forbidden(format string, args ...any) error { return New(http.StatusForbidden, format, args...) }

// NotFound returns a 404.
func NotFound(format string, args ...any) error { return New(http.StatusNotFound, format, args...) }

// Conflict returns a 409.
func Conflict(format string, args ...any) error { return New(http.StatusConflict, format, args...) }

// Failed returns a 500, which the engine gives to every error that it has not classified.
func Failed(format string, args ...any) error {
	return New(http.StatusInternalServerError, format, args...)
}

// NotModelled returns the 501 that names what the emulator leaves out.
func NotModelled(format string, args ...any) error {
	return New(http.StatusNotImplemented, "Mockingbird: %s is not implemented", fmt.Sprintf(format, args...))
}

// Status returns the status of the refusal that err wraps, or 500.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return http.StatusInternalServerError
}
