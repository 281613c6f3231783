package run

import (
	"errors"

	"golang.org/x/sys/windows"
)

// Access is denied to a file whose removal is under way.
func isBusy(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
