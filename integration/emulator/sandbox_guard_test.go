package emulator_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// An emulator stands in for the shared engine, with somebody else's objects on it.
func TestASandboxChangesOnlyWhatItMadeAndRemovesThat(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{Images: map[string]emulator.Image{sandboxImage: {Program: emulator.Stock}}})
	d.must("POST /containers/create?name=theirs", `{"Image":"busybox","Cmd":["true"]}`)
	d.must("POST /volumes/create", `{"Name":"theirs"}`)
	d.must("POST /networks/create", `{"Name":"theirs"}`)
	objects := func() string {
		return d.must("GET /containers/json?all=1", "").body + d.must("GET /volumes", "").body + d.must("GET /networks", "").text("*.Name")
	}
	before := objects()

	t.Run("scenario", func(t *testing.T) {
		s := openSandbox(t, docker.At(t, d.Host))
		for _, step := range [][2]string{
			{"POST /networks/create", `{"Name":"oracle-n"}`},
			{"POST /containers/create?name=oracle-a", `{"Image":"oracle:1","Cmd":["sleep","9"],"HostConfig":{"Binds":["oracle-v:/v"],"NetworkMode":"oracle-n"}}`},
			{"POST /containers/oracle-a/start"},
		} {
			reply, err := s.send(call(step[0], step[1]))
			expect.NoError(t, err)
			equal(t, reply.Status/100, 2)
		}
		listed, err := s.send(call("GET /containers/json?all=1", ""))
		expect.NoError(t, err)
		equal(t, reply{body: listed.Body}.text("*.Names")+reply{body: listed.Body}.text("*.Labels"), "[[/oracle-a]][map[]]")
		for _, path := range []string{"/containers/" + s.prefix + "a/json", "/volumes/" + s.prefix + "v", "/networks/" + s.prefix + "n"} {
			for key, value := range s.labels {
				equal(t, strings.Contains(d.must("GET "+path, "").body, `"`+key+`":"`+value+`"`), true)
			}
		}
		equal(t, strings.HasPrefix(s.prefix, run.NamePrefix), true)

		sent := len(d.Requests(service.Filter{}))
		container := func(members string) [2]string {
			return [2]string{"POST /containers/create", `{"Image":"oracle:1",` + members + `}`}
		}
		for _, step := range [][2]string{
			{"POST /containers/prune"}, {"POST /v1.44/volumes/prune"}, {"POST /networks/prune"}, {"POST /images/prune"}, {"POST /build/prune"},
			{"POST /images/create?fromImage=oracle-a"}, {"DELETE /images/oracle:1"}, {"POST /images/oracle:1/tag?repo=x"}, {"POST /swarm/leave"},
			{"DELETE /containers/theirs"}, {"DELETE /volumes/theirs"}, {"DELETE /networks/theirs"}, {"DELETE /networks/bridge"},
			{"POST /containers/oracle-a/../theirs/start"}, {"POST /containers/oracle-a/rename?name=free"}, {"POST /exec/abc/start"},
			{"POST /networks/theirs/connect", `{"Container":"oracle-a"}`}, {"POST /networks/oracle-n/connect", `{"Container":"theirs"}`},
			{"POST /volumes/create", `{}`}, {"POST /networks/create", `{"Name":"free"}`}, {"POST /containers/create?name=free", `{"Image":"oracle:1"}`},
			container(`"Volumes":{"/v":{}}`), container(`"HostConfig":{"Binds":["theirs:/v"]}`), container(`"HostConfig":{"Binds":["/:/v"]}`),
			container(`"HostConfig":{"Mounts":[{"Type":"volume","Target":"/v"}]}`), container(`"HostConfig":{"NetworkMode":"theirs"}`),
			container(`"HostConfig":{"PidMode":"container:theirs"}`), container(`"HostConfig":{"PidMode":"host"}`),
		} {
			if _, err := s.send(call(step[0], step[1])); !errors.Is(err, errOutsideSandbox) {
				t.Errorf("%s: got %v, want a refusal", step, err)
			}
		}
		equal(t, len(d.Requests(service.Filter{})), sent)
	})
	equal(t, objects(), before)
}
