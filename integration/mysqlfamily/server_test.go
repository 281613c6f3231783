//go:build engine

package mysqlfamily_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/enginetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

func TestALoginReachesOnlyItsOwnDatabase(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		o := mysql.Options{Schema: schema.SQL("CREATE TABLE secrets (n INT)")}
		mine, theirs := d.New(t, o), d.New(t, o)
		lookalike := strings.Replace(mine.Name, "_", "x", 1)
		for _, statement := range []string{"SELECT * FROM " + theirs.Name + ".secrets", "CREATE DATABASE " + lookalike, "SET GLOBAL max_connections = 10"} {
			if _, err := mine.DB.ExecContext(t.Context(), statement); err == nil || !strings.Contains(err.Error(), "denied") {
				t.Errorf("%s: %v, want it denied", statement, err)
			}
		}
		if want := d.name + "://" + mine.User + ":"; !strings.HasPrefix(mine.URL, want) {
			t.Errorf("the URL is %s, want it to start with %s", mine.URL, want)
		}
	})
}

func TestAContainerOnTheNetworkReachesTheDatabase(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		h := d.New(t, mysql.Options{})
		exec(t, h.DB, "CREATE TABLE greetings AS SELECT 'hello' AS word")
		got := docker.Default(t).Run(t, docker.Options{
			Image:    h.Image,
			Networks: []docker.Link{{Network: h.Inside.Network}},
			Env:      map[string]string{"MYSQL_PWD": h.Password},
			Command:  []string{d.name, "-h", h.Inside.Host, "-P", strconv.Itoa(h.Inside.Port), "-u", h.User, "-Ne", "SELECT word FROM greetings", h.Name},
		})
		if got != "hello" {
			t.Errorf("the container read %q", got)
		}
	})
}

func TestCleanupFreesANamedLock(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		lock := rand.Text()
		for range 5 {
			h := d.New(t, mysql.Options{})
			if got := value(t, connect(t, h.DSN), "SELECT GET_LOCK(?, 0)", lock); got != "1" {
				t.Fatalf("GET_LOCK = %q: the test before still holds it", got)
			}
			cleanup(t, h)
		}
	})
}

func TestAPreparedXATransactionEndsWithItsTest(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		enginetest.Lock(t, t.Name()) // XA names are server-wide
		i := inspect(t, d, schema.SQL("CREATE TABLE stock (id INT PRIMARY KEY, n INT); INSERT INTO stock VALUES (1, 1)"))
		for round := range 3 {
			if round == 1 {
				d.New(t, mysql.Options{}) // cleanup must now prove that the transaction is not this neighbour's
			}
			h := i.acquire()
			err := i.change(h, connect(t, h.DSN), "XA START 'same' ; UPDATE stock SET n = 2 ; XA END 'same' ; XA PREPARE 'same'")
			if err != nil {
				t.Fatal(err)
			}
			cleanup(t, h)
		}
		for range 4 {
			exec(t, i.acquire().DB, "SELECT * FROM stock FOR UPDATE NOWAIT")
		}
	})
}

func TestATestGetsTheSchemasEventsAndMayDropThem(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		h := d.New(t, mysql.Options{Schema: schema.SQL(`CREATE TABLE ticks (n INT);
			CREATE EVENT tick ON SCHEDULE EVERY 1 SECOND STARTS '2037-01-01' DO INSERT INTO ticks VALUES (1)`)})
		if got := value(t, h.DB, "SELECT status FROM information_schema.events WHERE event_schema = DATABASE()"); got != "ENABLED" {
			t.Errorf("the event is %s", got)
		}
		exec(t, h.DB, "DROP EVENT tick")
	})
}

func TestASequenceGoesOnFromWhereTheSchemaLeftIt(t *testing.T) {
	t.Parallel()
	o := mysql.Options{Schema: schema.SQL("CREATE SEQUENCE cached; DO NEXTVAL(cached), NEXTVAL(cached)")}
	for range 3 {
		h := dialects[1].New(t, o)
		if got := value(t, h.DB, "SELECT NEXTVAL(cached)"); got != "3" {
			t.Errorf("the next value is %s, want 3", got)
		}
		cleanup(t, h)
	}
}

// TestDedicatedServers also uses one as an existing server, to spare a boot.
func TestDedicatedServers(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		o := mysql.Options{
			User: "shop admin", Password: "p@ss:/?#w%d", Database: "my-shop",
			Settings: map[string]string{"max_connections": "77", "sql_mode": "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES"},
			Schema:   schema.SQL("CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (7)"),
		}
		first, second := d.Start(t, o), d.Start(t, o)

		t.Run("take the options", func(t *testing.T) {
			got := value(t, connect(t, second.DSN), "SELECT CONCAT_WS('|', CURRENT_USER(), DATABASE(), @@max_connections, id) FROM orders")
			if want := "shop admin@%|my-shop|77|7"; got != want || second.Password != o.Password {
				t.Errorf("got %s and the password %s, want %s and %s", got, second.Password, want, o.Password)
			}
			if got := value(t, second.DB, "SELECT CAST(CONVERT_TZ('2020-06-01 12:00', 'UTC', 'Asia/Amman') AS CHAR)"); !strings.Contains(got, "15:00") {
				t.Errorf("noon UTC is %q in Amman", got)
			}
			expect.Equal(t, "the database's collation", value(t, second.DB, "SELECT @@collation_database"), value(t, second.DB, "SELECT @@collation_server"))
		})
		t.Run("share nothing", func(t *testing.T) {
			exec(t, first.DB, "CREATE USER reporter", "SET GLOBAL max_connections = 99")
			if got := value(t, second.DB, "SELECT CONCAT(@@max_connections, '|', COUNT(*)) FROM mysql.user WHERE user = 'reporter'"); got != "77|0" {
				t.Errorf("the second server says %s", got)
			}
			identity := map[string]string{"mysql": "SELECT @@server_uuid", "mariadb": "SELECT @@server_uid"}[d.name]
			if a, b := value(t, first.DB, identity), value(t, second.DB, identity); a == b {
				t.Errorf("both servers are %s", a)
			}
		})
		t.Run("count each change of a definition", func(t *testing.T) { countChanges(t, d, first) })
		t.Run("serve many tests through few sessions", func(t *testing.T) { crowd(t, d, first) })
		cleanup(t, first)
		t.Run("serve as existing ones", func(t *testing.T) { useAsExisting(t, d, second) })
	})
}

// countChanges checks what lets a reset skip the definitions, on a server that
// runs nothing else. A statement is counted though its table is missing.
func countChanges(t *testing.T, d dialect, h *database.Handle) {
	count := func() uint64 {
		rows, err := h.Query(t.Context(), mysqlfamily.CommandCounts)
		if err != nil {
			t.Fatal(err)
		}
		var counts [][]string
		for _, row := range rows {
			counts = append(counts, []string{row["Variable_name"].(string), row["Value"].(string)})
		}
		return mysqlfamily.CountChanges(counts)
	}
	before := count()
	exec(t, h.DB, "INSERT INTO orders VALUES (8)", "TRUNCATE orders", "CREATE USER passer", "GRANT SELECT ON orders TO passer", "DROP USER passer")
	exec(t, h.DB, "ALTER TABLE orders AUTO_INCREMENT = 5")
	if got := count() - before; got != 1 {
		t.Errorf("a lease's own statements count as %d changes, want 1 for its ALTER TABLE", got)
	}
	exec(t, h.DB, "CREATE TABLE kinds (a INT)", "CREATE PROCEDURE migrate() DROP TABLE IF EXISTS missing")
	for _, change := range append(changesFor(d, definitionChanges), "CALL migrate()", "XA PREPARE 'missing'") {
		if strings.HasPrefix(change, "GRANT") { // every reset reads the grants
			continue
		}
		before := count()
		_, _ = h.DB.ExecContext(t.Context(), strings.ReplaceAll(change, "$name", "missing"))
		if count() == before {
			t.Errorf("%s is not counted", change)
		}
	}
}

// crowd gives an existing server's admin much to do at once. It is called
// directly, because an acquisition would hide a refused session by trying again.
func crowd(t *testing.T, d dialect, server *database.Handle) {
	exec(t, server.DB, "CREATE USER thrifty IDENTIFIED BY 'thrifty' WITH MAX_USER_CONNECTIONS 4", "GRANT ALL ON *.* TO thrifty WITH GRANT OPTION")
	family := map[string]*sqldb.Dialect{"mysql": mysqlfamily.MySQL, "mariadb": mysqlfamily.MariaDB}[d.name]
	login, driver, err := family.ParseURL(server.As("thrifty", "thrifty").URL)
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	admin, err := family.Connect(ctx, sqldb.Server{Login: login, Driver: driver, Existing: true, Owner: "0123456789abcdef"})
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	template := ledger.NamePrefix + run.RandomID() // a process keeps what it knows of a template by name
	if err := admin.Create(ctx, template); err != nil {
		t.Fatal(err)
	}
	if _, err := admin.Optional().Seal(ctx, template); err != nil {
		t.Fatal(err)
	}
	var leases sync.WaitGroup
	for i := range 12 {
		leases.Go(func() {
			l := sqldb.Lease{Name: template + strconv.Itoa(i), Template: template}
			err := admin.Optional().Clone(ctx, template, l.Name)
			if err == nil {
				l.User, l.Password, err = admin.Optional().CreateLogin(ctx, l)
			}
			if err == nil {
				err = errors.Join(admin.Optional().Fence(ctx, l), admin.Optional().Reset(ctx, l), admin.Drop(ctx, l.Name))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	leases.Wait()
}

func useAsExisting(t *testing.T, d dialect, server *database.Handle) {
	exec(t, server.DB,
		"CREATE DATABASE zukhruf1_0123456789abcdef", "CREATE TABLE zukhruf1_0123456789abcdef.mine (n INT)",
		"CREATE USER zukhruf1_0123456789abcdef01234", "CREATE USER visitor IDENTIFIED BY 'visitor'")
	// mariadb-install-db leaves such an account for localhost. It outranks those for any host.
	here := "@'" + value(t, server.DB, "SELECT SUBSTRING_INDEX(USER(), '@', -1)") + "'"
	exec(t, server.DB, "CREATE USER ''"+here, "CREATE USER visitor"+here+" IDENTIFIED BY 'visitor'",
		"CREATE USER 'shop admin'"+here+" IDENTIFIED BY '"+server.Password+"'", "GRANT ALL ON *.* TO 'shop admin'"+here+" WITH GRANT OPTION")
	foreign := func() []map[string]any {
		var all []map[string]any
		for _, query := range []string{
			"SHOW GLOBAL VARIABLES WHERE variable_name NOT LIKE 'gtid%'",
			"SHOW TABLES FROM zukhruf1_0123456789abcdef",
			"SHOW GRANTS FOR zukhruf1_0123456789abcdef01234",
			"SELECT * FROM orders",
		} {
			rows, err := server.Query(t.Context(), query)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, rows...)
		}
		return all
	}
	before := foreign()

	// The script does not read the same in this server's mode.
	i := inspect(t, d, schema.SQL(`
		CREATE TABLE "tickets" (id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(9) DEFAULT 'a\b');
		INSERT INTO tickets () VALUES ()`))
	i.url = server.URL
	for _, change := range []string{
		"INSERT INTO tickets () VALUES () ; SELECT auto_increment FROM information_schema.tables WHERE table_schema = DATABASE()",
		"DELETE FROM tickets",
		"CREATE TRIGGER titled BEFORE INSERT ON tickets FOR EACH ROW SET NEW.title = 'x'",
		"BEGIN ; INSERT INTO tickets () VALUES ()",
		"CREATE FUNCTION one() RETURNS INT DETERMINISTIC RETURN 1",
		"DO 1",
	} {
		h := i.acquire()
		if err := i.change(h, connect(t, h.DSN), change); err != nil {
			t.Fatalf("%s: %v", change, err)
		}
		cleanup(t, h)
	}
	i.drain()
	leakAdministrators(t, d, server)
	if diff := cmp.Diff(before, foreign()); diff != "" {
		t.Errorf("the server has changed (-before +after):\n%s", diff)
	}

	requireFit(t, d, server)
	sibling := dialects[slices.IndexFunc(dialects, func(other dialect) bool { return other.name != d.name })]
	for _, o := range []mysql.Options{{Image: server.Image}, {URL: "mysql" + strings.TrimPrefix(server.URL, d.name)}} {
		spytest.Fails(t, func(t testing.TB) { sibling.New(t, o) }, "package "+d.name)
	}
	spytest.Fails(t, func(t testing.TB) {
		d.New(t, mysql.Options{URL: server.URL, Schema: schema.SQL("CREATE USER visitor")})
	}, "visitor")
	spytest.Fails(t, func(t testing.TB) {
		d.New(t, mysql.Options{URL: strings.TrimSuffix(server.As("visitor", "visitor").URL, "my-shop")})
	}, "visitor must be an administrator")
}

// requireFit checks that an existing server is compared with a test's Image and Settings.
func requireFit(t *testing.T, d dialect, server *database.Handle) {
	var version string
	if err := server.DB.QueryRow("SELECT SUBSTRING_INDEX(VERSION(), '.', 2)").Scan(&version); err != nil {
		t.Fatal(err)
	}
	d.New(t, mysql.Options{URL: server.URL, Image: d.name + ":" + version + ".99", Settings: map[string]string{
		"disable-read-only": "", "autocommit": "1", "innodb-page-size": "16K", "default-time-zone": "system",
	}})
	spytest.Fails(t, func(t testing.TB) {
		d.New(t, mysql.Options{URL: server.URL, Image: d.name + ":5.7", Settings: map[string]string{"read-only": "", "it's": "1"}})
	}, "asks for version 5.7, and the server is version "+version, `read-only = "", and the server has "OFF"`, "it's, which is not among")
}

// leakAdministrators has each test leave a pool of the administrator's that has
// no session, so that the server cannot show it.
func leakAdministrators(t *testing.T, d dialect, server *database.Handle) {
	i := inspect(t, d, schema.SQL(`
		CREATE TABLE teams (id INT PRIMARY KEY); INSERT INTO teams VALUES (1);
		CREATE TABLE hits (id INT AUTO_INCREMENT PRIMARY KEY, team INT, FOREIGN KEY (team) REFERENCES teams (id));
		CREATE VIEW seen AS SELECT id FROM hits;
		CREATE TRIGGER credit BEFORE INSERT ON hits FOR EACH ROW SET NEW.team = 1`))
	i.url = server.URL
	catalog := map[string]string{"mysql": "innodb_tables", "mariadb": "innodb_sys_tables"}[d.name]
	const tests = 8
	tables := map[string]bool{}
	for range tests {
		h := i.acquire()
		tables[value(t, server.DB, "SELECT table_id FROM information_schema."+catalog+" WHERE name = ?", h.Name+"/teams")] = true
		leaked := connect(t, strings.Replace(server.DSN, "/"+server.Name, "/"+h.Name, 1))
		leaked.SetMaxIdleConns(0)
		exec(t, leaked, "INSERT INTO hits () VALUES ()")
		cleanup(t, h)
	}
	if i.reused > 0 {
		t.Errorf("%d tests got a name that an earlier test's pool can reach", i.reused)
	}
	if len(tables) == tests {
		t.Error("no test got the tables of an earlier one")
	}
}

func TestADatabaseInWhichAnotherUserHadASessionIsNotReused(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		var admin string
		i := inspect(t, d, schema.Func(func(_ context.Context, h *database.Handle) error {
			admin = h.User + ":" + h.Password
			return nil
		}))
		for range 8 {
			h := i.acquire()
			exec(t, connect(t, as(admin, h.DSN)), "DO 1")
			cleanup(t, h)
		}
		if i.reused > 0 {
			t.Errorf("%d databases were reused", i.reused)
		}
	})
}
