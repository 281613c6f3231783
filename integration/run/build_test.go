//go:build unix && engine

package run_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestARunKilledInAClassicBuildLeavesNoLayer(t *testing.T) {
	t.Parallel()
	u := newUser(t, "DOCKER_BUILDKIT=0")
	p := u.prepare(direct("TestBuild")).start()
	t.Cleanup(func() { _ = p.Process.Kill() })
	var id string
	ofRun := func() client.Filters { return client.Filters{}.Add("label", label.Run+"="+id) }
	layers := func() int {
		list, err := eng.Images(t.Context(), client.ImageListOptions{All: true, Filters: ofRun()})
		expect.NoError(t, err)
		return len(list)
	}
	expect.Within(t, 3*time.Minute, func() error {
		if records := u.records(); len(records) > 0 {
			id = filepath.Base(records[0])
		}
		if layers() == 0 || !building(t, ofRun()) {
			return errors.New("the second build has not reached its last step")
		}
		return nil
	})
	p.killTree()
	expect.Within(t, *within, func() error {
		if things, n := labelled(t, eng.API(), label.Run+"="+id), layers(); len(things)+n > 0 {
			return fmt.Errorf("the run left %q and %d layers", things, n)
		}
		return nil
	})
	// It would go on looking for a minute, since the engine never said that the build was over.
	for _, pid := range u.watchdogs() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

func building(t *testing.T, filters client.Filters) bool {
	list, err := eng.API().ContainerList(t.Context(), client.ContainerListOptions{Filters: filters})
	expect.NoError(t, err)
	return slices.ContainsFunc(list.Items, func(c container.Summary) bool { return strings.Contains(c.Command, "sleep") })
}
