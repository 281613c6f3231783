//go:build engine

package mysqlfamily_test

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// derive builds an image from the dialect's default, and returns the options of a private server on it.
func derive(t *testing.T, d dialect, instructions string, files map[string]string) mysql.Options {
	server := private(t, d)
	server.BuildImage(t, "FROM "+d.name+":lts\n"+instructions, files)
	return privateOptions(server)
}

// The image also requires TLS, to spare two boots.
func TestAnImageMeansWhatItSays(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		initScript, err := os.ReadFile("testdata/init.sql")
		expect.NoError(t, err)
		o := derive(t, d, `
			COPY init.sql /docker-entrypoint-initdb.d/
			COPY shop.cnf /etc/mysql/conf.d/
			ENV MYSQL_DATABASE=shop MYSQL_USER=app MYSQL_PASSWORD=app MYSQL_RANDOM_ROOT_PASSWORD=yes MYSQL_INITDB_SKIP_TZINFO=1
			USER mysql
			CMD ["`+d.name+`d", "--sql-mode=PIPES_AS_CONCAT", "--table_open_cache", "333", "--max-connect-errors=5", "--require-secure-transport=ON"]`,
			map[string]string{"init.sql": string(initScript), "shop.cnf": "[mysqld]\nmax_connections = 222\n"})
		o.Settings = map[string]string{"max_connect_errors": "7"}
		o.Schema = schema.SQL("ALTER TABLE visits ADD KEY by_shop (shop_id); CREATE TABLE added (word VARCHAR(9))")
		dedicated, shared := d.Start(t, o), d.New(t, o)

		t.Run("its settings come before ours and after the user's", func(t *testing.T) {
			for _, h := range []*database.Handle{dedicated, shared} {
				got := value(t, h.DB, "SELECT CONCAT_WS(' ', @@sql_mode, @@table_open_cache, @@max_connections, @@max_connect_errors, @@innodb_use_native_aio + 0)")
				if want := "PIPES_AS_CONCAT 333 222 7 0"; got != want {
					t.Errorf("the server of %s has %s, want %s", h.Name, got, want)
				}
				if user := inServer(t, h, "id -un"); user != "mysql" {
					t.Errorf("the container's user is %s", user)
				}
			}
		})
		t.Run("New starts from its init scripts as Start does", func(t *testing.T) { compareWithStart(t, dedicated, shared) })
		t.Run("its accounts keep their grants", func(t *testing.T) {
			exec(t, shared.As("app", "app").DB, "DELETE FROM added")
			reader := shared.As("reader", "reader")
			exec(t, reader.DB, "SELECT * FROM pages")
			if _, err := reader.DB.ExecContext(t.Context(), "DELETE FROM added"); err == nil {
				t.Error("the reader may write")
			}
		})
		t.Run("a later change to its database reaches no schema", func(t *testing.T) {
			exec(t, shared.As("app", "app").DB, "DELETE FROM shop.pages", "DROP TABLE shop.visits")
			o := o
			o.Schema = schema.SQL("CREATE TABLE another (n INT)")
			h := d.New(t, o)
			if got := value(t, h.DB, "SELECT COUNT(*) FROM pages LEFT JOIN visits ON TRUE"); got != "2" || h.ContainerID != shared.ContainerID {
				t.Errorf("a later schema on server %.12s has %s pages, want 2 on %.12s", h.ContainerID, got, shared.ContainerID)
			}
		})
		t.Run("a refusal is not tried again", func(t *testing.T) { refuse(t, d, dedicated) })
		t.Run("every connection has TLS", func(t *testing.T) {
			link, err := url.Parse(dedicated.URL)
			expect.NoError(t, err)
			link.RawQuery = ""
			for _, h := range []*database.Handle{dedicated, shared, d.New(t, mysql.Options{URL: link.String()})} {
				exec(t, connect(t, h.DSN), "DO 1")
				if !strings.HasSuffix(h.URL, "?ssl-mode=REQUIRED") {
					t.Errorf("the URL %s does not ask for TLS", h.URL)
				}
			}
		})
	})
}

func compareWithStart(t *testing.T, dedicated, shared *database.Handle) {
	if dedicated.Name != "shop" {
		t.Errorf("Start returns the database %s, want the image's", dedicated.Name)
	}
	var seen [2][]string
	for i, h := range []*database.Handle{dedicated, shared} {
		d := dumper{ctx: t.Context()}
		d.conn, d.err = h.DB.Conn(t.Context())
		for _, probe := range []string{
			"SELECT @@collation_database",
			"SHOW CREATE TABLE shop", "SHOW CREATE TABLE visits", "SHOW CREATE TABLE added",
			"INSERT INTO shop (shop) VALUES ('new')",
			"SELECT * FROM visits", "SELECT * FROM names", "SELECT count_shops()",
			"SELECT id FROM pages WHERE MATCH (body) AGAINST ('about')",
			"SELECT event_name, status FROM information_schema.events WHERE event_schema = DATABASE()",
		} {
			seen[i] = append(seen[i], d.rows(probe)...)
		}
		expect.NoError(t, d.err)
		expect.NoError(t, d.conn.Close())
	}
	if diff := cmp.Diff(seen[0], seen[1]); diff != "" {
		t.Errorf("the databases differ (-Start +New):\n%s", diff)
	}
}

// refuse counts the logins that the server turns down, on a server that has no other clients.
func refuse(t *testing.T, d dialect, server *database.Handle) {
	aborted := func() (count int) {
		expect.NoError(t, server.DB.QueryRowContext(t.Context(), "SHOW GLOBAL STATUS LIKE 'Aborted_connects'").Scan(new(string), &count))
		return count
	}
	// The server may count a broken handshake after the client has failed, so the counts are running totals.
	before, calls := aborted(), 0
	for link, want := range map[string]string{
		strings.Replace(server.URL, server.Password, "wrong", 1):  "Access denied",
		strings.Replace(server.URL, "=REQUIRED", "=DISABLED", 1):  "Error ",
		strings.Replace(server.URL, "=REQUIRED", "=VERIFY_CA", 1): "certificate",
	} {
		calls++
		spytest.Fails(t, func(t testing.TB) { d.New(t, mysql.Options{URL: link}) }, want)
		if got := aborted() - before; got > calls {
			t.Errorf("%s: %d logins were tried in %d calls", want, got, calls)
		}
	}
}

func TestAnImageThatLocksOutItsAdministratorFailsAtOnce(t *testing.T) {
	t.Parallel()
	d := dialects[1] // the quicker to boot
	o := derive(t, d, "ENV MYSQL_INITDB_SKIP_TZINFO=1\nCOPY lock.sql /docker-entrypoint-initdb.d/",
		map[string]string{"lock.sql": "ALTER USER root@'%' IDENTIFIED BY 'another';"})
	spytest.Fails(t, func(t testing.TB) { d.New(t, o) }, "refuses the login of root")
}

func TestAnImageWithBakedDataIsRefusedByName(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		for folder, instructions := range map[string]string{
			"/var/lib/mysql/mysql": "COPY data /var/lib/mysql/mysql/",
			"/baked/mysql":         "COPY data /baked/mysql/\nCOPY baked.cnf /etc/mysql/conf.d/",
		} {
			o := derive(t, d, instructions, map[string]string{"data": "", "baked.cnf": "[mysqld]\ndatadir = /baked/\n"})
			for _, acquire := range []func(testing.TB, mysql.Options) *database.Handle{d.New, d.Start} {
				spytest.Fails(t, func(t testing.TB) { acquire(t, o) }, fmt.Sprintf("the image %s has a database baked into it (%s)", o.Image, folder))
			}
		}
	})
}

func TestWhatCanNeitherBeCopiedNorMigratedTwiceGetsADedicatedServer(t *testing.T) {
	t.Parallel()
	d := dialects[1] // the quicker to boot
	const gap = "CREATE TABLE gaps (n INT) ENGINE = MyISAM; INSERT INTO gaps VALUES (1), (2); DELETE FROM gaps WHERE n = 1;"
	withRole := privateOptions(private(t, d))
	withRole.Schema = schema.SQL(gap + "CREATE ROLE auditor")
	for name, o := range map[string]mysql.Options{
		"an init script":       derive(t, d, "ENV MYSQL_INITDB_SKIP_TZINFO=1\nCOPY gap.sql /docker-entrypoint-initdb.d/", map[string]string{"gap.sql": gap}),
		"a schema with a role": withRole,
	} {
		h := d.New(t, o)
		exec(t, h.DB, "INSERT INTO gaps VALUES (3)")
		if got := value(t, h.DB, "SELECT GROUP_CONCAT(n) FROM gaps"); got != "3,2" {
			t.Errorf("%s: the rows are %s, want the new one in the gap", name, got)
		}
	}
}

func TestASchemaForMySQL8IsToldToPinTheImage(t *testing.T) {
	t.Parallel()
	d := dialects[0]
	older := privateOptions(private(t, d))
	older.Image, older.Settings = "mysql:8.4", map[string]string{"mysql_native_password": "ON"}
	older.Env = map[string]string{"MYSQL_INITDB_SKIP_TZINFO": "1"}
	var all strings.Builder
	for _, script := range []string{
		"CREATE TABLE users (hash TEXT); INSERT INTO users VALUES (MD5('a'));",
		"CREATE TABLE files (body TEXT, hash CHAR(40) AS (SHA1(body)));",
		"CREATE TABLE links (target TEXT, KEY ((MD5(target))));",
		"CREATE TABLE library (id INT);",
		"CREATE TABLE sets (external INT);",
		"CREATE TABLE loans (book INT REFERENCES books (id));",
	} {
		spytest.Fails(t, func(t testing.TB) { d.New(t, mysql.Options{Schema: schema.SQL(script)}) }, `set Options.Image to "mysql:8.4"`)
		all.WriteString(script)
	}
	apart := privateOptions(private(t, d)) // a schema with an account gets a server of its own
	apart.Env = map[string]string{"MYSQL_INITDB_SKIP_TZINFO": "1"}
	apart.Schema = schema.SQL("CREATE USER legacy IDENTIFIED WITH mysql_native_password BY 'legacy'")
	spytest.Fails(t, func(t testing.TB) { d.New(t, apart) }, `{"mysql_native_password": "ON"}`)

	t.Run("where it works, and copies are fresh too", func(t *testing.T) {
		features := featuresFor(d, resetFeatures...)
		e := examine(t, d, older, append(features, implicitKeys, feature{schema: all.String(), probes: "SELECT * FROM users"})...)
		e.drain(1)
		e = examine(t, d, older, features...)
		for _, f := range features[:3] {
			e.change(f.changes[0])
		}
		if e.drain(3); e.applied != 1 || e.reused == 0 {
			t.Errorf("the schema was applied %d times, and %d databases were reset", e.applied, e.reused)
		}
	})
}
