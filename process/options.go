package process

import "time"

// Options describes a program. It needs a Package or a Command.
type Options struct {
	// Package is a Go main package to build and run: a folder such as "./cmd/api", or an import
	// path. A test process builds each package once.
	Package string
	// Command is a program and its arguments or, with Package, only the arguments. No shell
	// reads it. A program's bare name is looked up on the test's PATH.
	//
	// For Serve, {port} and {addr} stand for a free loopback port, as "41234" and
	// "127.0.0.1:41234", here and in the values of Env.
	Command []string
	// Env is added to the test's own environment.
	Env map[string]string
	// Dir is the program's working directory, by default the test's. A relative path to the
	// package or program is looked for in Dir, and then in the test's folder.
	Dir string

	// Ready is polled after each start. By default, Serve waits until the port accepts a
	// connection, and Start does not wait.
	Ready Check
	// ReadyTimeout bounds that polling; default one minute. The build does not count.
	ReadyTimeout time.Duration
	// StopTimeout is the time from SIGTERM to SIGKILL at cleanup; default five seconds.
	StopTimeout time.Duration
}

const defaultStopTimeout = 5 * time.Second
