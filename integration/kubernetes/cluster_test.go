//go:build kubernetes

package kubernetes_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const (
	adminVariable = "ZUKHRUF_TESTBED_ADMIN_KUBECONFIG"
	probeVariable = "ZUKHRUF_TESTBED_PROBE_IMAGE"
)

// namespace is a test's own namespace, with the manual's Role and baseline pod security.
type namespace struct {
	t          testing.TB
	name       string
	kubeconfig string // of the service account that has the Role
}

func newNamespace(t testing.TB) *namespace {
	admin := os.Getenv(adminVariable)
	if admin == "" {
		t.Fatalf(`%s is not set: run eval "$(scripts/testbed kubernetes)"`, adminVariable)
	}
	n := &namespace{t: t, name: "test-" + run.RandomID(), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	t.Cleanup(func() { n.admin("delete", "namespace", n.name, "--wait=false") })
	// The testbed has copied the Role out of the manual.
	role := expect.Value(os.ReadFile(filepath.Join(filepath.Dir(admin), "role.yaml")))(t)
	n.create(fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: baseline}}
---
%s`, n.name, role))
	config := strings.NewReplacer(
		n.admin("config", "view", "--raw", "--output=jsonpath={.users[0].user.token}"), n.admin("create", "token", "zukhruf"),
		"namespace: zukhruf", "namespace: "+n.name,
	).Replace(string(expect.Value(os.ReadFile(admin))(t)))
	expect.NoError(t, os.WriteFile(n.kubeconfig, []byte(config), 0o600))
	n.admin("wait", "--for=create", "serviceaccount/default") // until then, the namespace takes no pod
	return n
}

// kubectl returns a command of the cluster's administrator. It works in a cleanup too.
func (n *namespace) kubectl(args ...string) *exec.Cmd {
	return exec.CommandContext(context.Background(), "kubectl", append([]string{"--kubeconfig", os.Getenv(adminVariable), "--namespace", n.name}, args...)...)
}

// admin runs kubectl as the administrator, and returns its output.
func (n *namespace) admin(args ...string) string {
	n.t.Helper()
	return n.adminWithInput(nil, args...)
}

func (n *namespace) adminWithInput(input io.Reader, args ...string) string {
	n.t.Helper()
	var stderr strings.Builder
	cmd := n.kubectl(args...)
	cmd.Stdin, cmd.Stderr = input, &stderr
	output, err := cmd.Output()
	if err != nil {
		n.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func (n *namespace) create(yaml string) {
	n.t.Helper()
	n.adminWithInput(strings.NewReader(yaml), "create", "--filename=-")
}

// limit gives the namespace a ResourceQuota named small, and waits until that is in force.
func (n *namespace) limit(hard string) {
	n.admin("create", "quota", "small", "--hard="+hard)
	n.admin("wait", "--for=jsonpath={.status.hard}", "quota/small")
}

// env returns the variables of a CI job that uses the namespace from outside the cluster.
// It has a state folder and a run of its own, and no Docker engine.
func (n *namespace) env() []string {
	state := n.t.TempDir()
	// A watchdog writes there for a moment after its test has ended.
	n.t.Cleanup(func() { expect.Eventually(n.t, func() error { return os.RemoveAll(state) }) })
	return []string{
		engine.ChoiceVariable + "=kubernetes", "KUBECONFIG=" + n.kubeconfig, "XDG_STATE_HOME=" + state,
		"DOCKER_HOST=unix://" + filepath.Join(state, "none.sock"), run.IDVariable + "=", run.DirVariable + "=",
	}
}

// job makes a namespace, and returns a function that gives a command to run body there, each
// time as a new CI job. A test calls it first, since a child runs the test up to this call.
func job(t *testing.T, body func(t *testing.T)) (*namespace, func(flags ...string) *exec.Cmd) {
	childtest.Command(t, body) // in the child, this is where the test ends
	n := newNamespace(t)
	return n, func(flags ...string) *exec.Cmd {
		cmd := childtest.Command(t, body, flags...)
		cmd.Env = append(cmd.Env, n.env()...)
		return cmd
	}
}

// inPod copies a test binary into a new pod, and returns a function that gives a command to run it
// there. The pod has the Role's service account, and neither a kubeconfig nor kubectl.
func (n *namespace) inPod(binary string) func(args ...string) *exec.Cmd {
	// The image is one that has a C library, and that most tests pull anyway.
	n.create(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: tests}
spec:
  serviceAccountName: zukhruf
  terminationGracePeriodSeconds: 0
  containers:
    - name: tests
      image: postgres:18-alpine
      command: [sh, -c, "sleep 3600 & wait"]
      workingDir: /tmp
      resources: {requests: {cpu: 100m}} # with no request, a busy node gives a pod almost no CPU time
      env: [{name: %s, value: kubernetes}, {name: %s, value: %q}]
`, engine.ChoiceVariable, probeVariable, os.Getenv(probeVariable)))
	n.admin("wait", "--for=condition=Ready", "--timeout=2m", "pod/tests")
	file := expect.Value(os.Open(binary))(n.t)
	defer file.Close()
	n.adminWithInput(file, "exec", "--stdin", "tests", "--", "sh", "-c", "cat >/test && chmod +x /test")
	return func(args ...string) *exec.Cmd {
		return n.kubectl(append([]string{"exec", "tests", "--", "/test"}, args...)...)
	}
}
