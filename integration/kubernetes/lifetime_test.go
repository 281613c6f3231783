//go:build kubernetes

package kubernetes_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var (
	orders  = postgres.Options{Schema: schema.SQL("CREATE TABLE orders AS SELECT 'tea' AS item")}
	sleeper = docker.Options{Image: "busybox:latest", Command: []string{"sleep", "3600"}}
)

// sharedServers returns the names of their pods, a line each.
func (n *namespace) sharedServers() string { return n.podsWith(label.Shared) }

func (n *namespace) podsWith(selector string) string {
	return n.admin("get", "pods", "--output=name", "--selector", selector)
}

// databases asks the namespace's one shared Postgres server for its databases.
func (n *namespace) databases() []string {
	return strings.Fields(n.admin("exec", n.sharedServers(), "--", "psql", "-U", "postgres", "-Atc", "SELECT datname FROM pg_database"))
}

func TestAVanishedMachinesPodsAndDatabasesGoWithin30Seconds(t *testing.T) {
	t.Parallel()
	n, command := job(t, func(t *testing.T) {
		db, box := postgres.New(t, orders), docker.Default(t).Start(t, sleeper)
		leasetest.Say(db.Name, box.ID[:12])
		leasetest.Hold()
		expect.Value(db.Query(t.Context(), "TABLE orders"))(t)
		expect.Value(box.Exec(t.Context(), "true"))(t)
	})
	cmd := command()
	victim, survivor := leasetest.Launch(t, cmd), leasetest.Launch(t, command())
	lost, _ := victim.Hear(), survivor.Hear()
	left := func() (found []string) {
		if slices.Contains(n.databases(), lost[0]) {
			found = append(found, "database "+lost[0])
		}
		return append(found, strings.Fields(n.podsWith(label.Prefix+"id="+lost[1]))...)
	}
	expect.Equal(t, "the number of things that the job has", len(left()), 2)

	state := stateFolder(cmd)
	killJob(t, state)
	expect.NoError(t, os.RemoveAll(state))
	killed := time.Now()
	expect.Within(t, 30*time.Second, func() error {
		time.Sleep(500 * time.Millisecond) // each look runs kubectl three times
		if found := left(); len(found) > 0 {
			return fmt.Errorf("still there: %v", found)
		}
		return nil
	})
	t.Logf("gone after %v", time.Since(killed))

	survivor.Finish()
	expect.Eventually(t, func() error {
		if left := n.admin("get", "pods,secrets,jobs", "--output=name", "--selector", label.Run); left != "" {
			return fmt.Errorf("the runs have left:\n%s", left)
		}
		return nil
	})
}

func stateFolder(cmd *exec.Cmd) (dir string) {
	for _, variable := range cmd.Env {
		if value, ok := strings.CutPrefix(variable, "XDG_STATE_HOME="); ok {
			dir = value
		}
	}
	return dir
}

// killJob kills a job's test process and all its helpers, which have inherited its state folder.
// They are stopped first, so that none can react to another's death.
func killJob(t *testing.T, state string) {
	var pids []int
	for _, path := range expect.Value(filepath.Glob("/proc/[0-9]*/environ"))(t) {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte("XDG_STATE_HOME="+state+"\x00")) {
			pids = append(pids, expect.Value(strconv.Atoi(filepath.Base(filepath.Dir(path))))(t))
		}
	}
	if len(pids) < 2 {
		t.Fatalf("found the processes %v, want at least a test and its watchdog", pids)
	}
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal) // a helper may have ended by itself
		}
	}
}

func TestEightColdJobsGetOneSharedServer(t *testing.T) {
	t.Parallel()
	n, command := job(t, func(t *testing.T) {
		db := postgres.New(t, orders)
		expect.Value(db.DB.Exec("DROP TABLE orders"))(t)
		leasetest.Say(db.ContainerID, db.Name)
		leasetest.Hold()
	})
	// Under a quota, the cluster may refuse one of two objects that are created at once.
	n.limit("pods=20,count/jobs.batch=20,secrets=20")
	var jobs []*leasetest.Process
	for range 8 {
		jobs = append(jobs, leasetest.Launch(t, command()))
	}
	servers, databases := map[string]bool{}, map[string]bool{}
	for _, j := range jobs {
		said := j.Hear()
		servers[said[0]], databases[said[1]] = true, true
	}
	if pods := strings.Fields(n.sharedServers()); len(servers) != 1 || len(pods) != 1 || len(databases) != len(jobs) {
		t.Errorf("got the databases %v on %v, and the pods %v; want eight databases on one server", databases, servers, pods)
	}
	for _, j := range jobs {
		j.Finish()
	}
}

func TestPasswordsAreOnlyInSecrets(t *testing.T) {
	t.Parallel()
	const given = "given-s3cret"
	n, command := job(t, func(t *testing.T) {
		o := sleeper
		o.Secrets, o.Files = map[string]string{"TOKEN": given}, []docker.File{{Target: "/key", Content: []byte(given)}}
		docker.Default(t).Start(t, o)
		leasetest.Say(postgres.New(t, orders).Password, postgres.Start(t, postgres.Options{}).Password)
		leasetest.Hold()
	})
	child := leasetest.Launch(t, command())
	passwords := append(child.Hear(), given, n.admin("exec", n.sharedServers(), "--", "sh", "-c", `echo "${POSTGRES_PASSWORD:?}"`))
	visible := n.admin("get", "pods,jobs,configmaps,events", "--output=json") + n.admin("get", "secrets", "--output=jsonpath={.items[*].metadata}")
	for _, password := range passwords {
		if strings.Contains(visible, password) || strings.Contains(visible, base64.RawStdEncoding.EncodeToString([]byte(password))) {
			t.Errorf("the password %q can be read outside a Secret:\n%s", password, visible)
		}
	}
	child.Finish()
}
