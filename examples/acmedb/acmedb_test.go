//go:build engine

package acmedb_test

import (
	"strings"
	"testing"

	"example.com/acmedb"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var shop = acmedb.Options{Schema: schema.SQL(`
	CREATE TABLE fruit (name text);
	INSERT INTO fruit VALUES ('fig; dried');
	SET search_path = nowhere; -- ends with the schema's session`)}

func value(t *testing.T, db *database.Handle, query string, args ...any) (text string) {
	t.Helper()
	if err := db.DB.QueryRowContext(t.Context(), query, args...).Scan(&text); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestEachDatabaseIsMigratedAndSeparate(t *testing.T) {
	t.Parallel()
	a, b := acmedb.New(t, shop), acmedb.New(t, shop)
	value(t, a, "UPDATE fruit SET name = 'pear' RETURNING name")
	if got := value(t, b, "SELECT name FROM fruit"); got != "fig; dried" || a.ContainerID != b.ContainerID {
		t.Errorf("got %q on server %.12s, want the seed row on %.12s", got, b.ContainerID, a.ContainerID)
	}
	if err := b.As(a.User, a.Password).DB.PingContext(t.Context()); err == nil {
		t.Error("one test's login reaches another's database")
	}

	if err := a.Cleanup(t.Context()); err != nil {
		t.Fatal(err)
	}
	if left := value(t, b, "SELECT count(*) FROM pg_database WHERE datname = $1", a.Name); left != "0" {
		t.Error("the database is still there after Cleanup")
	}
}

func TestTheServerKnowsItsPublishedAddress(t *testing.T) {
	t.Parallel()
	// It is not compared with db.Addr(), since over SSH each process has a port of its own.
	db := acmedb.New(t, acmedb.Options{})
	if got := value(t, db, "SHOW acme.advertised_address"); !strings.Contains(got, ":") || strings.HasSuffix(got, ":0") {
		t.Errorf("the server advertises %q", got)
	}
}

func TestAnotherContainerReachesTheDatabase(t *testing.T) {
	t.Parallel()
	db := acmedb.New(t, shop)
	got := docker.Default(t).Run(t, docker.Options{
		Image: db.Image, Networks: []docker.Link{{Network: db.Inside.Network}},
		Entrypoint: []string{"psql", "-Atc", "SELECT name FROM fruit", db.Inside.URL},
	})
	if got != "fig; dried" {
		t.Errorf("psql printed %q", got)
	}
}
