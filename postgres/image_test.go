//go:build engine

package postgres_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const fromDefault = "FROM " + postgres.DefaultImage + "\n"

var acquisitions = map[string]func(testing.TB, leasetest.Options) *database.Handle{"New": subject.New, "Start": subject.Start}

func TestTheImagesScriptsFlagsAndUserAreKept(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	server.BuildImage(t, fromDefault+`
COPY init.sql /docker-entrypoint-initdb.d/
COPY own.conf /etc/own/postgresql.conf
ENV POSTGRES_USER=keeper POSTGRES_INITDB_ARGS="--encoding=LATIN1 --locale=C"
CMD ["postgres", "-D", "/etc/own", "-c", "wal_level=logical", "-c", "full_page_writes=on", "-c", "work_mem=5MB"]`, map[string]string{
		"init.sql": "CREATE SCHEMA geo; CREATE TABLE geo.places AS SELECT 'Oslo' AS name; CREATE ROLE reader;" +
			"ALTER DATABASE keeper SET search_path = public, geo; CREATE EXTENSION postgres_fdw;" +
			"CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (dbname 'keeper'); CREATE USER MAPPING FOR PUBLIC SERVER self OPTIONS (user 'keeper');" +
			"CREATE FOREIGN TABLE far (name text) SERVER self OPTIONS (schema_name 'geo', table_name 'places')",
		"own.conf": "data_directory = '/var/lib/postgresql/data'\nlisten_addresses = '*'\nunix_socket_directories = '/var/run/postgresql, /tmp'\n" +
			"hba_file = '/zukhruf/data/pg_hba.conf'\n",
	})
	o := server.Options(schema.SQL("CREATE VIEW names AS SELECT name FROM places; GRANT SELECT ON names TO reader"))
	o.Settings = map[string]string{"work_mem": "6MB"}
	for _, acquire := range acquisitions {
		want(t, acquire(t, o), `SELECT concat_ws(' ', name, current_user, current_setting('server_encoding'), current_setting('wal_level'),
			current_setting('full_page_writes'), current_setting('work_mem'), current_setting('fsync')) FROM names, (SELECT FROM places) p`,
			"Oslo keeper LATIN1 logical on 6MB off")
	}

	own := subject.New(t, o)
	exec(t, own, "INSERT INTO far VALUES ('Bergen')")
	want(t, own, "SELECT count(*) FROM places", "2")

	// A test can reach the server's first database, and later schemas must not start from what it does there.
	h := subject.New(t, o)
	first, err := subject.Open(strings.Replace(h.DSN, h.Name, "keeper", 1))
	expect.NoError(t, err)
	defer first.Close()
	_, err = first.Exec("DELETE FROM places")
	expect.NoError(t, err)
	o.Schema = schema.Schema{}
	want(t, subject.New(t, o), "SELECT name FROM places", "Oslo")
}

func TestAnotherImageBehindTheTagGetsAnotherServer(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	var servers []string
	for _, version := range []string{"1", "2"} {
		server.BuildImage(t, fromDefault+"COPY init.sql /docker-entrypoint-initdb.d/", map[string]string{"init.sql": "CREATE VIEW v AS SELECT " + version})
		h := server.Lease(t, schema.Schema{})
		want(t, h, "TABLE v", version)
		servers = append(servers, h.ContainerID)
		expect.NoError(t, h.Cleanup(t.Context()))
	}
	server.WantGone(t, servers[0])
}

func TestAnImageWithDataBakedInIsRefusedByName(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	for _, dockerfile := range []string{"COPY PG_VERSION $PGDATA/", "COPY PG_VERSION /baked/\n" + `CMD ["postgres", "-D", "/baked"]`} {
		server.BuildImage(t, fromDefault+dockerfile, map[string]string{"PG_VERSION": "18"})
		for _, acquire := range acquisitions {
			spytest.Fails(t, func(t testing.TB) { acquire(t, server.Options(schema.Schema{})) }, server.Image+" has a database baked into it")
		}
	}
}

func TestAnImageWhoseCommandIsAShellsStillGetsOurSettings(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	server.BuildImage(t, fromDefault+"CMD exec docker-entrypoint.sh postgres -c work_mem=5MB", nil)
	want(t, server.Lease(t, schema.Schema{}), "SELECT current_setting('work_mem') || ' ' || current_setting('max_connections')", "5MB 1000")
}

func TestAServerThatRequiresTLSGetsIt(t *testing.T) {
	t.Parallel()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	expect.NoError(t, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	expect.NoError(t, err)
	server := subject.Private(t)
	server.BuildImage(t, fromDefault+"COPY tls.sh /docker-entrypoint-initdb.d/\nCOPY server.* /tls/", map[string]string{
		"server.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		"server.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})),
		"tls.sh": `#!/bin/sh
cd "$PGDATA" && cp /tls/* . && chmod 600 server.key && echo 'ssl = on' >>postgresql.conf && sed -i 's/^host /hostssl /' pg_hba.conf`,
	})
	for _, acquire := range acquisitions {
		h := acquire(t, server.Options(schema.Func(asCode("CREATE TABLE t ()"))))
		want(t, h, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND to_regclass('t') IS NOT NULL", "true")
		if !strings.HasSuffix(h.URL, "sslmode=require") {
			t.Errorf("another client is given %s", h.URL)
		}
	}
}

func TestARefusedLoginIsNotRetried(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	o := server.Options(schema.Schema{})
	o.Env = map[string]string{"POSTGRES_HOST_AUTH_METHOD": "reject"}
	for _, acquire := range acquisitions {
		log := spytest.Fails(t, func(t testing.TB) { acquire(t, o) }, "refuses the login of postgres", "pg_hba.conf rejects")
		if strings.Contains(log, "timed out") {
			t.Errorf("it waited:\n%s", log)
		}
	}
}
