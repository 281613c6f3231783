// Package acmedb is the worked example of docs/adding-a-service.md. It adds a dialect
// for an imaginary database that speaks the Postgres protocol. The official Postgres
// image stands in for its server.
package acmedb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net"
	"net/url"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const (
	image = "postgres:18-alpine"
	port  = 5432

	// Some servers must be told at startup where their clients reach them, which is
	// known only once the container runs. So startScript waits for a file that
	// advertise writes.
	startScript = `until [ -e /tmp/address ]; do sleep 0.05; done
exec docker-entrypoint.sh postgres -c fsync=off -c "acme.advertised_address=$(cat /tmp/address)"`

	dropScript    = `psql -U postgres -v ON_ERROR_STOP=1 -c "DROP DATABASE IF EXISTS $1 WITH (FORCE)" -c "DROP ROLE IF EXISTS $1"`
	connectScript = `name=$1; shift; exec psql -U "$name" "$@" "$name"`
)

var driver = database.Driver{
	Render: func(l database.Login) (dsn, _ string) {
		u := url.URL{
			Scheme: "postgresql", User: url.UserPassword(l.User, l.Password),
			Host: net.JoinHostPort(l.Host, strconv.Itoa(l.Port)), Path: "/" + l.Name, RawQuery: "sslmode=disable",
		}
		return u.String(), u.String()
	},
	Open: func(dsn string) (*sql.DB, error) { return sql.Open("pgx", dsn) },
}

// Options describes a test's database.
type Options struct {
	Schema schema.Schema
}

// New gives the test a migrated database, and a login that owns it, on a shared server.
func New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	password := rand.Text()
	lease := docker.Default(t).Lease(t, docker.LeaseOptions{
		Kind: "acmedb",
		Server: docker.Options{
			Image: image, Port: port, Entrypoint: []string{"sh", "-c", startScript},
			Secrets: map[string]string{"POSTGRES_PASSWORD": rand.Text()},
			Started: advertise,
			Ready:   func(ctx context.Context, s *docker.Service) error { return asAdmin(ctx, s, "SELECT 1") },
		},
		Create: func(ctx context.Context, l *docker.Lease) (string, error) {
			_, url := driver.Render(database.Login{Host: l.Server.Host, Port: l.Server.Port, User: l.Name, Password: password, Name: l.Name})
			// The name and the password have only letters and digits, so they are safe in SQL.
			return url, asAdmin(ctx, l.Server,
				"CREATE ROLE "+l.Name+" LOGIN PASSWORD '"+password+"'",
				"CREATE DATABASE "+l.Name+" OWNER "+l.Name,
				"REVOKE ALL ON DATABASE "+l.Name+" FROM PUBLIC")
		},
		Drop: func(ctx context.Context, l *docker.Lease) error {
			return asAdmin(ctx, l.Server, "DROP DATABASE "+l.Name+" WITH (FORCE)", "DROP ROLE "+l.Name)
		},
		DropScript:    dropScript,
		ConnectScript: connectScript,
	})

	db, err := database.New(driver, database.Handle{
		Host: lease.Server.Host, Port: lease.Server.Port, User: lease.Name, Password: password, Name: lease.Name,
		Image: image, ContainerID: lease.Server.ID,
		Inside: database.Address{Network: lease.Network, Host: lease.Host, Port: port},
	}, lease.Cleanup)
	if err != nil {
		t.Fatalf("acmedb: %v", err)
	}
	t.Cleanup(func() {
		if err := db.Cleanup(context.Background()); err != nil {
			t.Errorf("acmedb: %v", err)
		}
	})
	if err := o.Schema.Apply(t.Context(), db, schema.Postgres); err != nil {
		t.Fatalf("acmedb: applying the schema: %v", err)
	}
	return db
}

// advertise tells the server its published address. Several test processes may do
// so at once, so each writes a file of its own and renames it.
func advertise(ctx context.Context, s *docker.Service) error {
	_, err := s.Exec(ctx, "sh", "-c", `echo "$1" >/tmp/address.$$ && mv /tmp/address.$$ /tmp/address`, "advertise", s.Addr())
	return err
}

// asAdmin runs statements with the password of whoever started the server.
func asAdmin(ctx context.Context, s *docker.Service, statements ...string) (err error) {
	dsn, _ := driver.Render(database.Login{Host: s.Host, Port: s.Port, User: "postgres", Password: s.Env["POSTGRES_PASSWORD"], Name: "postgres"})
	conn, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
