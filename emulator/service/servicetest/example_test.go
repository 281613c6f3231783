package servicetest_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

// A walk catches a provider whose ids do not come from the seed.
func ExampleWalk() {
	start := func(o service.Options) (*service.Runtime, error) {
		return service.New(service.Definition{Name: "tickets", Routes: []service.Route{{
			ID: "Draw", Method: "POST", Path: "/tickets",
			Handler: func(c *service.Call) error { return c.JSON(http.StatusCreated, rand.Text()) },
		}}}, o)
	}
	err := servicetest.Walk{New: start, Next: func(*servicetest.Step) servicetest.Request {
		return servicetest.Request{Method: "POST", Path: "/tickets"}
	}}.Run()
	fmt.Println(errors.Is(err, servicetest.ErrDiverged))
	// Output: true
}
