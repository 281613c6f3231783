package httpserver

import (
	"io"
	"log"
	"net/http"
)

// Background serves handler on a free port of 127.0.0.1 for the rest of the
// process, and returns the origin. It is for code that reads an origin once,
// so it can initialise a package variable. Use [Start] wherever a test can.
//
// With no test to fail, it panics if it cannot listen, and a panic in the
// handler ends the process. Its goroutines never end, which a leak checker
// must be told.
func Background(handler http.Handler) (origin string) {
	listener, err := listen(handler)
	if err != nil {
		panic(err)
	}
	server := &http.Server{Handler: catchPanics(handler, crash), ErrorLog: log.New(io.Discard, "", 0)}
	go func() { panic(server.Serve(listener)) }()
	return "http://" + listener.Addr().String()
}

// crash panics where net/http cannot recover it, and holds the request
// meanwhile so that no test goes on to pass.
func crash(message string) {
	go func() { panic("httpserver.Background: " + message) }()
	select {}
}
