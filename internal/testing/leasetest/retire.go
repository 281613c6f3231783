package leasetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// testRetired has a test leave something that belongs to the whole server, twice.
func testRetired(t *testing.T, s *Server) {
	running := s.Lease(t, s.migrations(""))
	var last *database.Handle
	for range 2 {
		last = s.Lease(t, s.migrations(""))
		_, err := last.As(s.Admin, s.password()).DB.Exec("CREATE DATABASE left_behind")
		expect.NoError(t, err)
		expect.NoError(t, last.Cleanup(t.Context()))
	}
	if last.ContainerID == running.ContainerID {
		t.Fatal("a later test got a database on the server that an earlier one had changed")
	}
	// The line of progress and zukhruf ps both give this as the reason for the boot.
	found, err := Engine(t).API().ContainerInspect(t.Context(), last.ContainerID, client.ContainerInspectOptions{})
	expect.NoError(t, err)
	if reason := found.Container.Config.Labels[label.Reason]; !strings.Contains(reason, "left_behind") {
		t.Errorf("the new server's reason is %q", reason)
	}
	s.use(t, running)
	if !s.answers(running.DSN) {
		t.Error("a test that was running takes no new connection")
	}
	expect.NoError(t, running.Cleanup(t.Context()))
	s.WantGone(t, running.ContainerID)
}

// WantGone waits until a container of the server's has stopped and removed itself.
func (s *Server) WantGone(t testing.TB, id string) {
	t.Helper()
	expect.Eventually(t, func() error {
		if slices.Contains(s.Containers(t), id) {
			return fmt.Errorf("server %.12s is still there", id)
		}
		return nil
	})
}

// testStopped kills the server under two tests.
func testStopped(t *testing.T, s *Server) {
	passing := s.Lease(t, s.migrations("")) // its cleanup finds the server gone, which is no failure
	want := []string{"has stopped", "exited with code 137", "Options.Memory"}
	if e := Engine(t); e.Local() || e.Kubernetes() { // it is asked to stop before it is killed
		want = []string{"has stopped", "exited with code"}
	}
	spytest.Fails(t, func(t testing.TB) {
		h := s.Lease(t, s.migrations(""))
		expect.NoError(t, Engine(t).RemoveContainer(t.Context(), h.ContainerID))
		s.use(t, h)
	}, want...)
	after := s.Lease(t, s.migrations(""))
	s.use(t, after)
	if after.ContainerID == passing.ContainerID {
		t.Errorf("the database is on the stopped server %s", passing.ContainerID)
	}
}
