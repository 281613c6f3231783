package fly_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/fly"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// In a test, fly.Start(t, fly.Options{}) does the first steps and gives the URL.
func Example() {
	emulator, err := fly.New(fly.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer emulator.Close()
	address, err := emulator.Listen("tcp", "")
	if err != nil {
		log.Fatal(err)
	}
	if err := emulator.SetClock(service.ClockChange{Freeze: new(true)}); err != nil {
		log.Fatal(err)
	}

	type machine struct{ ID, State string }
	call := func(method, path, body string) (m machine) {
		request, _ := http.NewRequest(method, "http://"+address.String()+path, strings.NewReader(body))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			log.Fatal(err)
		}
		defer response.Body.Close()
		if err := json.NewDecoder(response.Body).Decode(&m); err != nil {
			log.Fatal(err)
		}
		return m
	}
	call("POST", "/v1/apps", `{"app_name": "shop", "org_slug": "personal"}`)
	m := call("POST", "/v1/apps/shop/machines", `{"config": {"image": "nginx"}}`)
	fmt.Println(m.State)

	if err := emulator.Advance(time.Second); err != nil {
		log.Fatal(err)
	}
	fmt.Println(call("GET", "/v1/apps/shop/machines/"+m.ID, "").State)
	// Output:
	// creating
	// started
}
