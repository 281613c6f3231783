//go:build kubernetes

package kubernetes_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/cli"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/supervisor"
)

// TestMain lets the test binary stand in for our commands, if its first argument names one.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case "zukhruf":
			os.Exit(cli.Main(os.Args[2:], os.Stdout, os.Stderr))
		case "zukhruf-docker-tests":
			os.Exit(supervisor.Main(os.Args[2:]))
		}
	}
	os.Exit(m.Run())
}

// ours returns one of our commands, with the given variables.
func ours(t *testing.T, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), expect.Value(os.Executable())(t), args...)
	cmd.Env = slices.Concat(os.Environ(), env)
	return cmd
}

// wantOutput requires that a command succeeds, and that its output matches a pattern.
func wantOutput(t *testing.T, cmd *exec.Cmd, pattern string) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil || !regexp.MustCompile("(?s)"+pattern).Match(output) {
		t.Fatalf("%v gave %v, and printed:\n%s\nwant %s", cmd.Args[1:], err, output, pattern)
	}
}

func TestTheCommandListsOpensAndRemovesWhatIsKept(t *testing.T) {
	t.Parallel()
	n, command := job(t, func(t *testing.T) {
		postgres.New(t, orders)
		docker.Default(t).Start(t, sleeper)
		t.Error("this test fails")
	})
	// Somebody else's pod, with as many of our labels as a copied manifest might have.
	n.admin("run", "foreign", "--image=busybox:latest", "--labels=app.kubernetes.io/managed-by=zukhruf", "--", "sleep", "3600")
	child := command()
	child.Env = append(child.Env, acquire.KeepVariable+"=failed", "TMPDIR="+t.TempDir())
	childtest.Fails(t, child, "kept database", "-n "+n.name+" port-forward", "-n "+n.name+" exec -it")
	env := slices.DeleteFunc(child.Env, func(v string) bool { return strings.HasPrefix(v, acquire.KeepVariable) })
	zukhruf := func(args ...string) *exec.Cmd { return ours(t, env, append([]string{"zukhruf"}, args...)...) }

	wantOutput(t, zukhruf("prune", "-dry-run"), `would remove dead run \w+ \(container: 1\).*kept database`)
	wantOutput(t, zukhruf("ps"), `Engine: kubernetes://`+n.name+`.*postgres:18-alpine .*kept: 1.* dead .*container: 1, database: 1`)
	wantOutput(t, zukhruf("connect", "--", "-Atc", "TABLE orders"), "^tea\n$")
	// Another machine has no record of the run, and leaves it.
	wantOutput(t, ours(t, append(n.env(), "TMPDIR="+t.TempDir()), "zukhruf", "prune", "-servers"), "^Nothing to remove")
	wantOutput(t, zukhruf("prune", "-servers"), `kept database.*removed shared server \w+ \(postgres:18-alpine`)
	wantOutput(t, zukhruf("ps"), "No shared servers.*No runs.*No kept fixtures")
	expect.Eventually(t, func() error {
		if left := n.admin("get", "pods,secrets", "--output=name"); left != "pod/foreign" {
			return errors.New("want only the foreign pod, got:\n" + left)
		}
		return nil
	})
}

func TestPruneLeavesAServerThatAnotherMachineReuses(t *testing.T) {
	t.Parallel()
	n, command := job(t, func(t *testing.T) {
		s := docker.Default(t).Reuse(t, docker.Options{Image: "busybox:latest", Command: []string{"httpd", "-f"}, Port: 80})
		leasetest.Say(s.ID[:12])
		leasetest.Hold()
	})
	user := leasetest.Launch(t, command())
	id, env := user.Hear()[0], append(n.env(), "TMPDIR="+t.TempDir())
	childtest.Fails(t, ours(t, env, "zukhruf", "prune", "-server", id), "tests are using it")
	user.Finish()

	// If nobody prunes it, the cluster ends it an hour from now.
	deadline := n.admin("get", "jobs", "--selector", label.Shared, "--output=jsonpath={.items[*].spec.activeDeadlineSeconds}")
	if seconds := expect.Value(strconv.Atoi(deadline))(t); seconds < 3600 || seconds > 3900 {
		t.Errorf("the server's Job ends %d s after its start", seconds)
	}
	expect.Eventually(t, func() error {
		time.Sleep(3 * time.Second) // each try runs kubectl
		if output, err := ours(t, env, "zukhruf", "prune", "-server", id).CombinedOutput(); err != nil {
			return errors.New(string(output))
		}
		return nil
	})
	n.awaitNoPods()
}

func TestDoctorUsesAPodAndExplainsWhatFails(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	doctor := func(args ...string) *exec.Cmd {
		return ours(t, n.env(), append([]string{"zukhruf", "doctor"}, args...)...)
	}
	wantOutput(t, doctor(), `forwarded to 127\.0\.0\.1.*a pod's port answers.*reading its log.*yes  in a pod`)
	wantOutput(t, n.inPod(expect.Value(os.Executable())(t))("zukhruf", "doctor"), `reached directly.*answers at 10\..*reading its log`)
	childtest.Fails(t, doctor("-image", "no-such-image:1"), "give -image a BusyBox image")
	n.revoke("pods/exec")
	childtest.Fails(t, doctor(), "cannot", "pods/exec")
	childtest.Fails(t, ours(t, []string{"KUBECONFIG=" + n.kubeconfig + ".missing"}, "zukhruf", "doctor"), "there is no kubeconfig", "Check KUBECONFIG")
}

func TestTheSupervisorReapsAKilledTestBeforeItExits(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	output := childtest.Fails(t, ours(t, n.env(), "zukhruf-docker-tests", "-vet=off", "./testdata/killed"), "signal: killed")
	leased := regexp.MustCompile(`leased (\w+)`).FindStringSubmatch(output)
	if leased == nil || slices.Contains(n.databases(), leased[1]) {
		t.Errorf("the server has %v, after:\n%s", n.databases(), output)
	}
	// A pod's object stays for a moment after its container has stopped.
	states := n.admin("get", "pods", "--selector", label.Run, "--output=jsonpath={.items[*].status.containerStatuses[*].state.running}")
	expect.Equal(t, "the run's running containers", states, "")
}
