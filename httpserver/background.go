package httpserver

import (
	"io"
	"log"
	"net/http"
)

// Background serves handler on a free port of 127.0.0.1 for the rest of the
// process, and returns the origin. It is for code that reads a URL only once,
// and it may be called to initialise a package variable. Use [Start] wherever a
// test can.
//
// With no test to fail, it panics if it cannot listen, and a panic in the
// handler ends the process. Its goroutines never end, so a goroutine leak
// checker must ignore them.
func Background(handler http.Handler) (origin string) {
	listener, err := listen(handler)
	if err != nil {
		panic(err)
	}
	server := &http.Server{Handler: catchPanics(handler, crash), ErrorLog: log.New(io.Discard, "", 0)}
	go func() { panic(server.Serve(listener)) }()
	return "http://" + listener.Addr().String()
}

// crash ends the process, by panicking on a goroutine where net/http cannot
// recover. It blocks the request meanwhile, so that no test can pass first.
func crash(message string) {
	go func() { panic("httpserver.Background: " + message) }()
	select {}
}
