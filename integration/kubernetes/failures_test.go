//go:build kubernetes

package kubernetes_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

// A test's own pod is created directly, and a shared server's by a Job, so their failures
// arrive in different ways.
func TestAFailureHasTheClustersReason(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare func(*namespace)
		edit    func(*docker.Options)
		want    []string
		running bool // the shared server has started, and rightly stays
	}{
		"Pull": {
			edit: func(o *docker.Options) { o.Image = "no-such-image:1" },
			want: []string{"no-such-image:1", "not found"},
		},
		"Quota": {
			prepare: func(n *namespace) { n.limit("limits.memory=16Mi") },
			want:    []string{"exceeded quota: small", "limits.memory"},
		},
		"Permission": {
			prepare: func(n *namespace) { n.revoke("secrets") },
			want:    []string{"cannot create resource", "secrets"},
		},
		"PermissionToForward": {
			prepare: func(n *namespace) { n.revoke("pods/portforward") },
			want:    []string{"cannot", "pods/portforward"},
			running: true,
		},
		"PodSecurity": {
			prepare: func(n *namespace) {
				n.admin("label", "--overwrite", "namespace", n.name, "pod-security.kubernetes.io/enforce=restricted")
			},
			want: []string{`violates PodSecurity "restricted`},
		},
		"OutOfMemory": {
			edit: func(o *docker.Options) {
				o.Command, o.Memory = []string{"sh", "-c", "sleep 1; exec tail /dev/zero"}, 32<<20
			},
			want: []string{"OOM-killed", "Options.Memory"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, command := job(t, func(t *testing.T) {
				// No wait ends by itself before the child's own limit, so each failure has come at once.
				o := docker.Options{Image: "busybox:latest", Command: []string{"httpd", "-f"}, Port: 80, ReadyTimeout: time.Hour}
				if c.edit != nil {
					c.edit(&o)
				}
				e := docker.Default(t)
				for _, acquire := range []func(testing.TB, docker.Options) *docker.Service{e.Serve, e.Reuse} {
					log := spytest.Fails(t, func(t testing.TB) { acquire(t, o) }, c.want...)
					expect.Equal(t, "waiting until the deadline", strings.Contains(log, "deadline is near"), false)
				}
			})
			if c.prepare != nil {
				c.prepare(n)
			}
			leasetest.Launch(t, command("-test.timeout=90s")).Finish()
			if !c.running {
				n.awaitNoPods()
			}
		})
	}
}

// revoke takes a resource out of the Role.
func (n *namespace) revoke(resource string) {
	role := n.admin("get", "role", "zukhruf", "--output=json")
	n.adminWithInput(strings.NewReader(strings.ReplaceAll(role, `"`+resource+`"`, `"revoked"`)), "replace", "--filename=-")
}

func (n *namespace) awaitNoPods() {
	n.t.Helper()
	expect.Eventually(n.t, func() error {
		if pods := n.admin("get", "pods", "--output=name"); pods != "" {
			return fmt.Errorf("these are left:\n%s", pods)
		}
		return nil
	})
}

func TestAPodThatCannotBeScheduledSaysWhyAndStartsOnceItCan(t *testing.T) {
	t.Parallel()
	n, command := job(t, func(t *testing.T) {
		docker.Default(t).Start(sayingTB{t}, sleeper)
		leasetest.Say("started")
	})
	// The namespace's pods need a node with a label that none has yet.
	n.admin("annotate", "namespace", n.name, "scheduler.alpha.kubernetes.io/node-selector="+n.name+"=yes")
	child := leasetest.Launch(t, command("-test.timeout=2m"))
	for !strings.Contains(strings.Join(child.Hear(), " "), "didn't match Pod's node affinity/selector") {
	}
	n.admin("label", "node", "node-2", n.name+"=yes")
	t.Cleanup(func() { n.admin("label", "node", "node-2", n.name+"-") })
	expect.Contains(t, child.Finish(), "started")
}

// sayingTB passes what a child logs to its parent at once.
type sayingTB struct{ *testing.T }

func (sayingTB) Log(args ...any)                 { leasetest.Say(fmt.Sprint(args...)) }
func (sayingTB) Logf(format string, args ...any) { leasetest.Say(fmt.Sprintf(format, args...)) }

// A drain evicts through the API, which deletes the pod.
func TestATestWhoseServerIsDrainedSaysSo(t *testing.T) {
	t.Parallel()
	n, command := job(t, func(t *testing.T) {
		spytest.Fails(t, func(spy testing.TB) {
			db := postgres.New(spy, orders)
			leasetest.Say("leased")
			leasetest.Hold()
			expect.Value(db.Query(t.Context(), "TABLE orders"))(spy)
		}, "EvictionByEvictionAPI")
		expect.Value(postgres.New(t, orders).Query(t.Context(), "TABLE orders"))(t)
	})
	child := leasetest.Launch(t, command())
	child.Hear()
	pod := strings.TrimPrefix(n.sharedServers(), "pod/")
	n.adminWithInput(strings.NewReader(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+pod+`"}}`),
		"create", "--filename=-", "--raw", "/api/v1/namespaces/"+n.name+"/pods/"+pod+"/eviction")
	n.admin("wait", "--for=delete", "--timeout=2m", "pod/"+pod)
	child.Finish()
}

func TestAPodThatTheKubeletEvictsSaysWhy(t *testing.T) {
	t.Parallel()
	n, command := job(t, func(t *testing.T) {
		docker.Default(t).Serve(t, docker.Options{
			Image: "busybox:latest", Port: 80, ReadyTimeout: time.Hour,
			Command: []string{"sh", "-c", "trap exit TERM; head -c 4000000 /dev/zero >/full; sleep 3600 & wait"},
		})
	})
	n.create(`
apiVersion: v1
kind: LimitRange
metadata: {name: disk}
spec: {limits: [{type: Container, default: {ephemeral-storage: 1Mi}}]}
`)
	output := childtest.Fails(t, command("-test.timeout=2m"), "Evicted", "ephemeral")
	expect.Equal(t, "waiting until the deadline", strings.Contains(output, "deadline is near"), false)
}

func TestWhatAClusterCannotDoIsRefusedByName(t *testing.T) {
	t.Parallel()
	n, command := job(t, func(t *testing.T) {
		e := docker.Default(t)
		with := func(edit func(*docker.Options)) func(testing.TB) {
			o := sleeper
			edit(&o)
			return func(t testing.TB) { e.Start(t, o) }
		}
		for want, use := range map[string]func(testing.TB){
			"Build": func(t testing.TB) {
				e.Build(t, docker.BuildOptions{Context: fstest.MapFS{"Dockerfile": {Data: []byte("FROM busybox")}}})
			},
			"Volume":    func(t testing.TB) { e.Volume(t) },
			"Directory": func(t testing.TB) { e.Directory(t) },
			"/host":     with(func(o *docker.Options) { o.Mounts = []docker.Mount{{Source: t.TempDir(), Target: "/host"}} }),
			"Expose":    func(t testing.TB) { e.Expose(t, "127.0.0.1:1") },
		} {
			spytest.Fails(t, use, want, "Kubernetes")
		}
	})
	leasetest.Launch(t, command()).Finish()
	n.awaitNoPods()
}
