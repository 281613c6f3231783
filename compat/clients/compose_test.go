//go:build engine

package clients_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func TestComposeRunsAStack(t *testing.T) {
	t.Parallel()
	docker := newCLI(t)
	const compose = "compose -f testdata/stack.yaml "
	docker.must(compose + "up -d --wait web")
	equal(t, must(get("http://"+strings.TrimSpace(docker.run(compose+"port web 80"))+"/srv/page")), "seeded\n")
	equal(t, docker.run(compose+"exec -T web cat /srv/page"), "seeded\n")
	equal(t, docker.run(compose+"run --rm --no-deps -T seed wget -qO- web/srv/page"), "seeded\n")
	equal(t, docker.run(compose+"logs --no-log-prefix web"), "listening\n")
	docker.must(compose + "down -v")
	equal(t, docker.run("ps -aq")+docker.run("volume ls -q")+docker.run("network ls -q --filter type=custom"), "")
}

func TestComposeSeesTheExitOfAServiceThatEndsAtOnce(t *testing.T) {
	t.Parallel()
	docker := newCLI(t)
	for round := range rounds {
		if round == rounds-1 { // in which Compose is sure to subscribe too late
			must(docker.engine.AddFault(service.Fault{Method: http.MethodGet, Path: "/events", Delay: 300 * time.Millisecond}))
		}
		output := docker.run("compose -f testdata/quick.yaml up --force-recreate --exit-code-from quick")
		if !strings.Contains(output, "| done\n") || !strings.Contains(output, "exit 3: ") {
			t.Fatalf("round %d gave %s", round, output)
		}
	}
}
