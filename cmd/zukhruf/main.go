// Command zukhruf lists and removes what test fixtures keep on an engine.
//
//	zukhruf ps       shared servers, runs, kept fixtures and caches
//	zukhruf connect  open a kept database in its own client, such as psql
//	zukhruf prune    remove dead runs and kept fixtures, and more on request
//	zukhruf doctor   which engine is used, and whether tests can reach its ports
package main

import (
	"os"

	"github.com/zukhruf-testing/zukhruf/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
