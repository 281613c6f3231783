package supervisor

import "errors"

func serveEmulator() (host string, stop func(), err error) {
	return "", nil, errors.New("-emulate is not available yet")
}
