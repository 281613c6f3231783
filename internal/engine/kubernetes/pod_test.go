package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func podWith(t *testing.T, status string) *pod {
	t.Helper()
	p := new(pod)
	expect.NoError(t, json.Unmarshal([]byte(status), &p.Status))
	return p
}

func mainIs(state string) string {
	return `{"podIP": "10.0.0.1", "containerStatuses": [{"name": "main", "state": ` + state + `}]}`
}

func TestAStartFailsAtOnceOnlyIfWaitingCannotHelp(t *testing.T) {
	t.Parallel()
	for status, want := range map[string]string{
		mainIs(`{"waiting": {"reason": "ErrImagePull", "message": "not found"}}`):                                 "cannot pull the image: ErrImagePull: not found",
		mainIs(`{"terminated": {"reason": "StartError", "exitCode": 128, "message": "no such file"}}`):            "cannot be run: no such file",
		mainIs(`{"waiting": {"reason": "CreateContainerConfigError", "message": "will run as root"}}`):            "will run as root",
		`{"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory. "}`:           "Evicted: The node was low on resource: memory.",
		`{"initContainerStatuses": [{"state": {"terminated": {"exitCode": 1, "message": "tar: short read\n"}}}]}`: "code 1: tar: short read",
	} {
		_, err := podWith(t, status).started()
		expect.ErrorContains(t, err, want)
	}
	for status, want := range map[string]bool{
		`{"phase": "Pending"}`: false,
		mainIs(`{"waiting": {"reason": "ErrImagePull", "message": "pull QPS exceeded"}}`):                    false,
		mainIs(`{"waiting": {"reason": "CreateContainerConfigError", "message": "secret \"x\" not found"}}`): false,
		mainIs(`{"running": {}}`): true,
		mainIs(`{"terminated": {"exitCode": 3, "startedAt": "2026-01-01T00:00:00Z"}}`): true,
	} {
		if started := expect.Value(podWith(t, status).started())(t); started != want {
			t.Errorf("started is %v for %s", started, status)
		}
	}
}

func TestAContainerFindsOnlyTheAliasesOfItsOwnNetworksAndRun(t *testing.T) {
	t.Parallel()
	peer := func(digit, run string, networks map[string][]string) *pod {
		p := podWith(t, mainIs(`{"running": {}}`))
		r := record{ID: strings.Repeat(digit, 64), Labels: map[string]string{label.Run: run}, Networks: networks}
		p.Status.PodIP, p.Metadata.Annotations = "10.0.0."+digit, map[string]string{recordAnnotation: r.encode()}
		return p
	}
	all := []*pod{
		peer("1", "ours", map[string][]string{"front": {"self"}}),
		peer("2", "ours", map[string][]string{"front": {"api"}, "back": {"hidden"}}),
		peer("3", "ours", map[string][]string{"back": {"db"}}),
		peer("4", "theirs", map[string][]string{"front": {"api"}}),
		peer("5", "", map[string][]string{"front": nil}),
	}
	same(t, all[0].record().peers(all), []hostEntry{{"10.0.0.2", []string{"222222222222", "api"}}, {"10.0.0.5", []string{"555555555555"}}})
}
