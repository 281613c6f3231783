package emulator_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestParallelUsersEachSeeTheirOwnContainersWholeLife(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	var users sync.WaitGroup
	for i := range 64 {
		users.Go(func() {
			name := fmt.Sprint("box", i)
			d.run(name, `"Volumes":{"/v":{}},"HostConfig":{"PortBindings":{"80/tcp":[{}]}}`)
			d.must("PUT /containers/"+name+"/archive?path=/v", pack(file{"name", name}))
			equal(t, d.exec(name, "cat", "/v/name"), "0 "+name)
			d.must("POST /containers/"+name+"/restart", "")
			d.must("DELETE /containers/"+name+"?force=1&v=1", "")
		})
	}
	users.Wait()
	collections, err := d.State()
	expect.NoError(t, err)
	left := map[string]int{}
	for _, c := range collections {
		if c.Count > 0 {
			left[c.Name] = c.Count
		}
	}
	equal(t, left, map[string]int{"docker-images": 1, "docker-networks": 3, "docker-events": 1})
}

// The package's leak check shows that no program, stream or port outlives this.
func TestInterruptionsAtAnyMomentLeaveNothingRunning(t *testing.T) {
	t.Parallel()
	d := startWith(t, func(ctx context.Context, p *emulator.Process) int {
		_, _ = p.Listen(80) // the interruption may have come first
		fmt.Fprintln(p.Stdout, "up")
		return emulator.Stock(ctx, p)
	})
	var users sync.WaitGroup
	for i := range 8 {
		users.Go(func() {
			for round := range 10 {
				box := fmt.Sprintf("/containers/box%d-%d", i, round)
				d.send("POST /containers/create?name="+box[len("/containers/"):],
					`{"Image":"app","Healthcheck":{"Test":["CMD","true"],"Interval":1000000},"HostConfig":{"PortBindings":{"80/tcp":[{}],"53/udp":[{}]}}}`)
				d.send("POST "+box+"/start", "")
				users.Go(func() { d.send("GET "+box+"/logs?stdout=1&follow=1", "") })
				users.Go(func() { d.send("POST "+box+"/wait", "") })
				d.send("POST "+box+"/pause", "")
				switch (i + round) % 8 {
				case 0:
					_ = d.Reset()
				case 1:
					_ = d.Checkout(service.MainBranch, d.Timeline().Branches[service.MainBranch]) // a reset may have taken it
				case 2:
					_ = d.RestartDaemon(emulator.Restart{Containers: emulator.Terminate})
				}
				d.send("POST "+box+"/stop?t=0", "")
			}
		})
	}
	users.Wait()
	equal(t, d.must("GET /containers/json", "").body, "[]\n")
	equal(t, d.Waits(), 0)
}
