package servicetest_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

func TestTheVariableChoosesAWalksSeeds(t *testing.T) {
	for value, want := range map[string]string{
		"":    "[1 2] no walk succeeded in these operations: [Never]",
		"2":   "[2] <nil>",
		"1-3": "[1 2 3] no walk succeeded",
		"4-9": "[4 5] walk 5, step 0: broken\nthe last steps:\n  \nto run this walk alone, run the same test with ZUKHRUF_TESTING_WALK_SEEDS=5",
		"5":   "[5] walk 5, step 0: broken",
		"3-1": `[] ZUKHRUF_TESTING_WALK_SEEDS is "3-1": use a seed`,
		"all": `[] ZUKHRUF_TESTING_WALK_SEEDS is "all": use a seed`,
	} {
		t.Setenv(servicetest.SeedsVariable, value)
		var seeds []uint64
		start := func(o service.Options) (*service.Runtime, error) {
			return service.New(service.Definition{Name: "tickets", Routes: []service.Route{{
				ID: "Never", Method: "GET", Path: "/tickets",
				Handler: func(*service.Call) error { return service.Errorf(http.StatusConflict, "never") },
			}}}, o)
		}
		err := servicetest.Walk{
			New: func(o service.Options) (*service.Runtime, error) {
				if seeds = append(seeds, o.Seed); o.Seed == 5 {
					return nil, errors.New("broken")
				}
				return start(o)
			},
			Twin: start,
			Next: func(*servicetest.Step) servicetest.Request {
				return servicetest.Request{Method: "GET", Path: "/tickets"}
			},
			Walks: 2, Steps: 3,
		}.Run()
		if got := fmt.Sprint(seeds, " ", err); !strings.HasPrefix(got, want) {
			t.Errorf("with %q: got %q, want %q", value, got, want)
		}
	}
}
