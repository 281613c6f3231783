//go:build engine

package docker_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTheDefaultCheckPassesOnlyForAListenerThatThePublishedPortReaches(t *testing.T) {
	t.Parallel()
	for listeners, want := range map[string]string{
		"listen tcp4 0.0.0.0:80":                         "",
		"listen tcp [::]:80":                             "", // which takes both
		"listen tcp6 [::]:80 + listen tcp4 0.0.0.0:80":   "",
		"listen tcp6 [::]:80":                            "IPv6",
		"listen tcp6 [::]:80 + listen tcp4 127.0.0.1:80": "IPv6",
		"listen tcp4 127.0.0.1:80":                       "loopback",
	} {
		t.Run(listeners, func(t *testing.T) {
			t.Parallel()
			// A forwarded port leads to the pod's own loopback, where each of these listeners answers.
			if want == "" || onCluster && !engine.Of(eng).Cluster().Target().Inside {
				eng.Serve(t, serving(listeners+" + idle"))
				return
			}
			// The default check starts only once the listeners are there.
			o := serving(listeners + " + say listening + idle")
			o.Ready = docker.ReadyLog("listening")
			if onCluster {
				want = "refused"
			}
			expect.ErrorContains(t, docker.PortAnswers(t.Context(), eng.Serve(t, o)), want)
		})
	}
}
