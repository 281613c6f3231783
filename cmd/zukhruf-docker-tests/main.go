// Command zukhruf-docker-tests runs go test as one run, and removes what that
// run leaves behind, however it ends.
//
//	zukhruf-docker-tests [-emulate] [go test arguments]
//
// With -emulate the tests get the Docker emulator instead of an engine.
package main

import (
	"os"

	"github.com/zukhruf-testing/zukhruf/supervisor"
)

func main() { os.Exit(supervisor.Main(os.Args[1:])) }
