// Package docker gives a test containers, volumes, networks and directories
// that end with it.
//
//	redis := docker.Default(t).Serve(t, docker.Options{Image: "redis:8", Port: 6379})
//	conn, err := net.Dial("tcp", redis.Addr())
//
// An acquisition takes the test, returns a ready handle or fails the test, and
// registers its own cleanup. A handle's methods take a context and return an
// error, so any goroutine may call them.
//
// Everything that a test acquires belongs to a run, which is reaped however its
// process dies. The exception is a shared server, from [Engine.Reuse], which is
// meant to outlive runs.
package docker
