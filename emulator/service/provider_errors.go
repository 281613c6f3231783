package service

import (
	"errors"
	"fmt"
	"net/http"
)

// ErrDrop is what a handler returns to close the connection with no reply. The
// journal shows status 0.
var ErrDrop = errors.New("the connection is dropped")

// ErrEnded is wrapped by the error of anything that a reset, checkout, restore
// or Close has interrupted. Its status is 503.
var ErrEnded error = &Error{Status: http.StatusServiceUnavailable, Err: errors.New("interrupted by the emulator")}

// Error is an error with an HTTP status.
type Error struct {
	Status int
	Err    error
}

// Errorf returns an [*Error], formatted as by [fmt.Errorf].
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Err: fmt.Errorf(format, args...)}
}

// Error returns the text of Err, without the status.
func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// StatusOf returns the status of the outermost [*Error] in err, or 500.
func StatusOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return http.StatusInternalServerError
}

func badRequest(format string, args ...any) error {
	return Errorf(http.StatusBadRequest, format, args...)
}

func notFound(format string, args ...any) error {
	return Errorf(http.StatusNotFound, format, args...)
}

func conflict(format string, args ...any) error {
	return Errorf(http.StatusConflict, format, args...)
}
