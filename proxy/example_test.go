package proxy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/httpserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/proxy"
)

func Example() {
	exampletest.Run(func(t testing.TB) {
		server := httpserver.Start(t, http.NotFoundHandler())
		p := proxy.Start(t, strings.TrimPrefix(server.Origin, "http://"))
		reachable := func() bool {
			_, err := server.Client.Head("http://" + p.Addr())
			return err == nil
		}
		fmt.Println("at first:", reachable())

		_ = p.Refuse(t.Context())
		_ = p.Reset(t.Context())
		fmt.Println("in the outage:", reachable())

		_ = p.Heal(t.Context())
		fmt.Println("healed:", reachable())
	})
	// Output:
	// at first: true
	// in the outage: false
	// healed: true
}
