package httpserver_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/zukhruf-testing/zukhruf/httpserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
)

func ExampleStart() {
	exampletest.Run(func(t testing.TB) {
		server := httpserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "try later", http.StatusServiceUnavailable)
		}))

		response, err := server.Client.Get(server.Origin + "/orders")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		fmt.Println(response.Status)
	})
	// Output: 503 Service Unavailable
}

var keysOrigin = httpserver.Background(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Connection", "close")
	fmt.Fprint(w, `{"keys":[]}`)
}))

func ExampleBackground() {
	// keysOrigin is a package variable, set by httpserver.Background.
	response, err := http.Get(keysOrigin)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	keys, _ := io.ReadAll(response.Body)
	fmt.Printf("%s\n", keys)
	// Output: {"keys":[]}
}
