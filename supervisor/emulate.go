package supervisor

import (
	"errors"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// serveEmulator returns the DOCKER_HOST value of a new emulator. Its socket's
// folder goes with this process, however that ends.
func serveEmulator() (host string, stop func() error, err error) {
	dir, socket, err := scratch.NewSocket()
	if err != nil {
		return "", nil, err
	}
	e, err := emulator.New(emulator.Options{})
	if err != nil {
		return "", nil, errors.Join(err, dir.Remove())
	}
	stop = func() error { return errors.Join(e.Close(), dir.Remove()) }
	if _, err := e.Listen("unix", socket); err != nil {
		return "", nil, errors.Join(fmt.Errorf("serving the emulator: %w", err), stop())
	}
	return "unix://" + socket, stop, nil
}
