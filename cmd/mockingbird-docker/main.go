// Command mockingbird-docker serves the Docker emulator on a loopback port or a
// Unix socket. See "mockingbird-docker serve --help".
package main

import (
	"os"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

var command = service.Command{
	Name: "docker",
	Port: 8826,
	New: func(o service.Options) (*service.Runtime, error) {
		e, err := emulator.New(emulator.Options{Service: o})
		if err != nil {
			return nil, err
		}
		return e.Runtime, nil
	},
}

func main() { os.Exit(command.Main()) }
