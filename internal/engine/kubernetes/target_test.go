package kubernetes

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestATargetSurvivesARunsRecord(t *testing.T) {
	t.Parallel()
	for _, target := range []Target{
		{Namespace: "ci", Inside: true},
		{Namespace: "ci", Context: "arn:aws:eks:eu-west-1:1:cluster/a&b c", Kubeconfig: "/a/100%2F:/b"},
		{Namespace: "ci", Context: "self", Kubeconfig: "/a", Inside: true},
	} {
		same(t, expect.Value(ParseTarget(target.URL()))(t), target)
	}
}

func TestAPodIsInsideOnlyItsOwnCluster(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		server, own string
		inside      bool
	}{
		{"https://10.0.0.1:443", "10.0.0.1", true},
		{"https://kubernetes.default.svc", "10.0.0.1", true},
		{"https://kubernetes.default.svc", "", false},
		{"https://staging.example.com", "10.0.0.1", false},
	} {
		config := fmt.Appendf(nil, `{"contexts": [{"name": "c", "context": {}}], "clusters": [{"cluster": {"server": %q}}]}`, c.server)
		same(t, expect.Value(targetOf(config, c.own))(t), Target{Context: "c", Namespace: "default", Inside: c.inside})
	}
}
