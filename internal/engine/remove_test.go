//go:build engine

package engine_test

import (
	"sync/atomic"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// On Docker 20.10, most rounds remove the container before its create has ended.
func TestAContainerCanBeRemovedAsSoonAsItIsListed(t *testing.T) {
	d := docker.Default(t)
	d.Run(t, docker.Options{Image: "busybox:latest", Command: []string{"true"}})
	e := engine.Of(d)
	for range 10 {
		labels := d.Defaults().Labels
		labels["round"] = run.RandomID()
		listed := func() []container.Summary {
			list, err := e.API().ContainerList(t.Context(), client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", "round="+labels["round"])})
			if err != nil {
				t.Fatal(err)
			}
			return list.Items
		}
		var create errgroup.Group
		var failed atomic.Bool
		create.Go(func() error {
			// The volume makes the create last longer.
			_, err := e.API().ContainerCreate(t.Context(), client.ContainerCreateOptions{
				Config: &container.Config{Image: "busybox:latest", Labels: labels, Volumes: map[string]struct{}{"/bin": {}}},
			})
			failed.Store(err != nil)
			return err
		})
		var found []container.Summary
		for len(found) == 0 && !failed.Load() {
			found = listed()
		}
		for _, c := range found {
			if err := e.RemoveContainer(t.Context(), c.ID); err != nil {
				t.Error(err)
			}
		}
		if err := create.Wait(); err != nil {
			t.Fatal(err)
		}
		if len(listed()) > 0 {
			t.Fatal("the container outlived its removal")
		}
	}
}
