package process_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/process"
)

func ExampleServe() {
	exampletest.Run(func(t testing.TB) {
		api := process.Serve(t, process.Options{
			Package: "./testdata/app",
			Command: []string{"serve", "{addr}"},
			Env:     map[string]string{"GREETING": "hello"},
			Ready:   process.ReadyHTTP("/healthz"),
		})
		reply, err := http.Get("http://" + api.Addr() + "/env/GREETING")
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		_, _ = io.Copy(os.Stdout, reply.Body)
	})
	// Output: hello
}

func ExampleStart() {
	exampletest.Run(func(t testing.TB) {
		job := process.Start(t, process.Options{Package: "./testdata/app", Command: []string{"print", "no such user", "exit", "3"}})
		code, err := job.Wait(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		output, _ := job.Logs(t.Context())
		fmt.Print(code, " ", output)
	})
	// Output: 3 no such user
}
