// Package process runs a test's own programs, with no engine. [Start] runs a program, and
// [Serve] runs a server on a free port. Either can first build the program from a Go package.
//
//	api := process.Serve(t, process.Options{
//		Package: "./cmd/api",
//		Command: []string{"-listen", "{addr}"},
//		Ready:   process.ReadyHTTP("/healthz"),
//	})
//	reply, err := http.Get("http://" + api.Addr() + "/users")
//
// The program and the processes that it starts end with the test, even if the test process is
// killed. A failed test's log shows the end of the program's output.
//
// Under go test -race or -cover a Go package is built the same way, and a data race in the
// program fails the test. An edit to its source invalidates go test's cached result.
package process
