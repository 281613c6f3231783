//go:build engine

package postgres_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/datafolder"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestAProcessKilledWhileItClonesHarmsNoLaterOne(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	migrations := schema.SQL("CREATE TABLE t (n int)")
	start := server.Child(t, func(t *testing.T, _ string) {
		for { // until the spares run out
			server.Lease(t, migrations)
		}
	})
	admin := server.Lease(t, schema.Schema{})
	_, before := leasetest.Inventory(t, admin)
	expect.NoError(t, server.Lease(t, migrations).Cleanup(t.Context()))
	_, after := leasetest.Inventory(t, admin)
	template := after[slices.IndexFunc(after, func(d inventory.Database) bool {
		return d.State == inventory.Template && !slices.ContainsFunc(before, func(old inventory.Database) bool { return old.Name == d.Name })
	})]

	// A comment locks the template, so that each clone stops in its CREATE DATABASE.
	lock, err := admin.DB.BeginTx(t.Context(), nil)
	expect.NoError(t, err)
	_, err = lock.Exec("COMMENT ON DATABASE " + template.Name + " IS 'held'")
	expect.NoError(t, err)
	victim := start("")
	var half string
	expect.Eventually(t, func() error {
		return admin.DB.QueryRow(`SELECT split_part(query, '"', 2) FROM pg_stat_activity
			WHERE wait_event = 'object' AND query LIKE 'CREATE DATABASE%' AND application_name <> 'zukhruf ' || $1`, runOf(after, admin.Name)).Scan(&half)
	})
	victim.Kill()
	expect.NoError(t, lock.Rollback())

	for range 6 {
		want(t, server.Lease(t, migrations), "INSERT INTO t VALUES (1) RETURNING (SELECT count(*) FROM t)", "0")
	}
	expect.Eventually(t, func() error {
		if _, listed := leasetest.Inventory(t, admin); runOf(listed, half) != "" {
			return errors.New("the ledger still lists the half-made clone")
		}
		if value(t, admin, "SELECT count(*) FROM pg_database WHERE datname = $1", half) != "0" {
			return fmt.Errorf("the half-made clone %s is still there", half)
		}
		return nil
	})
}

// runOf returns the run of the named database, or "" if it is not listed.
func runOf(databases []inventory.Database, name string) string {
	if i := slices.IndexFunc(databases, func(d inventory.Database) bool { return d.Name == name }); i >= 0 {
		return databases[i].Run
	}
	return ""
}

func TestAHalfMadeDataFolderGoesWithItsRun(t *testing.T) {
	t.Parallel()
	e := engine.Of(docker.Default(t))
	victim := subject.Private(t).Child(t, func(t *testing.T, key string) {
		folder, err := datafolder.Begin(t.Context(), e, key, datafolder.Image{Name: postgres.DefaultImage}, "secret")
		expect.NoError(t, err)
		docker.Default(t).Start(t, docker.Options{
			Image: postgres.DefaultImage, Entrypoint: []string{"sleep", "600"},
			Mounts: []docker.Mount{{Source: folder.Volume, Target: "/data"}},
		})
		leasetest.Say(folder.Volume)
		leasetest.Hold()
	})(rand.Text())
	volume := victim.Hear()[0]
	victim.Kill()
	expect.Eventually(t, func() error {
		folders, err := datafolder.List(t.Context(), e)
		if slices.ContainsFunc(folders, func(f *datafolder.Folder) bool { return f.Volume == volume }) {
			return fmt.Errorf("volume %s is still there", volume)
		}
		return err
	})
}
