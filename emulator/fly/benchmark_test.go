package fly_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/fly"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

// BenchmarkMachineLife takes a machine from create to started to destroyed on
// a frozen clock, beside others that are running: four requests and two
// advances of the clock.
func BenchmarkMachineLife(b *testing.B) {
	for _, transport := range []string{"handler", "tcp"} {
		for _, others := range []int{10, 10_000} {
			b.Run(fmt.Sprintf("%s/machines=%d", transport, others), func(b *testing.B) {
				server := fly.Start(b, fly.Options{Service: frozen})
				servicetest.Do(server, createApp)
				for range others {
					servicetest.Do(server, createMachine)
				}
				send := func(r servicetest.Request) servicetest.Reply { return servicetest.Do(server, r) }
				if transport == "tcp" {
					send = overTCP(b, server.URL)
				}
				must := func(err error) {
					if err != nil {
						b.Fatal(err)
					}
				}
				ok := func(method, path, body string) servicetest.Reply {
					reply := send(servicetest.Request{Method: method, Path: path, Body: body})
					if reply.Status != http.StatusOK {
						b.Fatalf("%s %s: %v", method, path, reply)
					}
					return reply
				}
				must(server.Advance(2 * step))
				b.ReportAllocs()
				for b.Loop() {
					var m struct{ ID string }
					must(ok("POST", app+"/machines", nginx).Decode(&m))
					path := app + "/machines/" + m.ID
					must(server.Advance(2 * step))
					ok("GET", path+"/wait?state=started", "")
					ok("DELETE", path, "")
					must(server.Advance(step))
					ok("GET", path+"/wait?state=destroyed", "")
				}
			})
		}
	}
}

func overTCP(b *testing.B, url string) func(servicetest.Request) servicetest.Reply {
	return func(r servicetest.Request) servicetest.Reply {
		request, err := http.NewRequest(r.Method, url+r.Path, strings.NewReader(r.Body))
		if err != nil {
			b.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			b.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			b.Fatal(err)
		}
		return servicetest.Reply{Status: response.StatusCode, Body: string(body)}
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		emulator, err := fly.New(fly.Options{})
		if err == nil {
			_, err = emulator.Listen("tcp", "")
		}
		if err != nil {
			b.Fatal(err)
		}
		emulator.Close()
	}
}
