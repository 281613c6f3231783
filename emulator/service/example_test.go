package service_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// A service of kettles, which boil a minute after they are filled.
func Example() {
	type kettle struct{ Hot bool }
	kettles := service.NewCollection[kettle]("kettles")
	boil := service.NewTimer("boil", func(tx *service.Tx, id string) {
		kettles.Put(tx, id, kettle{Hot: true})
	})

	fill := func(c *service.Call) error {
		return c.Update(func(tx *service.Tx) error {
			kettles.Put(tx, c.Param("id"), kettle{})
			boil.Set(tx, c.Param("id"), time.Minute)
			tx.Accept()
			return nil
		})
	}
	show := func(c *service.Call) error {
		k, ok := kettles.Get(c.View(), c.Param("id"))
		if !ok {
			return service.Errorf(http.StatusNotFound, "no kettle %s", c.Param("id"))
		}
		return c.JSON(http.StatusOK, k)
	}

	rt, err := service.New(service.Definition{
		Name:        "kettles",
		Collections: []service.AnyCollection{kettles},
		Timers:      []*service.Timer{boil},
		Routes: []service.Route{
			{ID: "Fill", Method: "PUT", Path: "/kettles/{id}", Summary: "Fill a kettle", Handler: fill},
			{ID: "Show", Method: "GET", Path: "/kettles/{id}", Summary: "Show a kettle", Handler: show},
		},
	}, service.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	send := func(method string) {
		reply := httptest.NewRecorder()
		rt.ServeHTTP(reply, httptest.NewRequest(method, "/kettles/copper", nil))
		fmt.Print(reply.Body)
	}
	send("PUT")
	send("GET")
	if err := rt.Advance(time.Minute); err != nil {
		log.Fatal(err)
	}
	send("GET")
	if err := rt.Reset(); err != nil {
		log.Fatal(err)
	}
	send("GET")
	// Output:
	// {"Hot":false}
	// {"Hot":true}
	// {"message":"no kettle copper"}
}
