//go:build engine

package mysqlfamily_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/testing/enginetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// withAccount gets a shared server that no other test uses.
var withAccount = mysql.Options{Password: "p@ss $word", Schema: schema.SQL(`
	CREATE TABLE orders (id INT PRIMARY KEY, secret INT);
	CREATE TABLE inbox (id INT);
	CREATE PROCEDURE ping() DO 1;
	CREATE USER app IDENTIFIED BY 'app';
	GRANT SELECT (id) ON orders TO app;
	GRANT INSERT ON inbox TO app WITH GRANT OPTION;
	GRANT EXECUTE ON PROCEDURE ping TO app;
	GRANT CREATE TEMPORARY TABLES ON * TO app`)}

func TestASchemaWithAnAccount(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		enginetest.Lock(t, t.Name()) // XA names are server-wide
		t.Run("binds it by its grants", func(t *testing.T) { bindAccount(t, d) })
		t.Run("is reaped with its grants and logins", func(t *testing.T) { reap(t, d) })
	})
}

func TestCodeThatChangesASettingLeavesTheCommonServerAsItWas(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		// Other tests are on the common server, and mind neither of these.
		const settings = "SELECT CONCAT(@@GLOBAL.max_connect_errors, ' ', @@GLOBAL.concurrent_insert)"
		common := d.New(t, mysql.Options{})
		h := d.New(t, mysql.Options{Schema: schema.Func(func(ctx context.Context, h *database.Handle) error {
			_, err := h.DB.ExecContext(ctx, "SET GLOBAL max_connect_errors = 777, GLOBAL concurrent_insert = 'ALWAYS'")
			return err
		})})
		if got := value(t, h.DB, settings); got != "777 ALWAYS" {
			t.Errorf("the schema's server has %s", got)
		}
		expect.Eventually(t, func() error { // another run may be half way through this test
			if got := value(t, common.DB, settings); got != "100 AUTO" {
				return fmt.Errorf("the common server has %s", got)
			}
			return nil
		})
	})
}

// as returns dsn with another login.
func as(login, dsn string) string { return login + dsn[strings.LastIndex(dsn, "@"):] }

func bindAccount(t *testing.T, d dialect) {
	names := map[string]bool{}
	for range 4 {
		h := d.New(t, withAccount)
		if names[h.Name] {
			t.Fatal("a database that the schema's account could reach was reused")
		}
		names[h.Name] = true
		app := connect(t, as("app:app", h.DSN))
		exec(t, app, "SELECT id FROM orders", "INSERT INTO inbox VALUES (1)", "CALL ping()", "CREATE TEMPORARY TABLE scratch (n INT)")
		if _, err := h.As("app", "app").Query(t.Context(), "SELECT secret FROM orders"); err == nil || !strings.Contains(err.Error(), "denied") {
			t.Errorf("reading a column that was not granted: %v", err)
		}
		cleanup(t, h)
		if _, err := app.ExecContext(t.Context(), "INSERT INTO inbox VALUES (1)"); err == nil {
			t.Error("the account still reaches the database after cleanup")
		}
	}
}

// reap runs the reaper's script on a database whose test has left a lock and
// prepared XA transactions on it.
func reap(t *testing.T, d dialect) {
	h := d.New(t, withAccount)
	for _, xid := range []string{"'plain'", "X'00270a', 'branch', 7"} {
		exec(t, connect(t, h.DSN), "XA START "+xid+"; INSERT INTO inbox VALUES (1); XA END "+xid+"; XA PREPARE "+xid)
	}
	if other := d.New(t, withAccount); d.name == "mysql" {
		exec(t, other.DB, "ALTER DATABASE READ ONLY = 1")
	}
	locker, err := connect(t, as("app:app", h.DSN)).BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	exec(t, locker, "SELECT id FROM orders")

	var server sharedserver.Server
	listed := func() inventory.Database {
		var databases []inventory.Database
		server, databases = leasetest.Inventory(t, h)
		if i := slices.IndexFunc(databases, func(d inventory.Database) bool { return d.Name == h.Name }); i >= 0 {
			return databases[i]
		}
		return inventory.Database{}
	}
	leased := listed()
	if leased.State != inventory.Leased || !leased.InUse || leased.Bytes == 0 {
		t.Fatalf("the database is listed as %+v", leased)
	}
	// It fails while another run has a test on the server, which could own a transaction.
	expect.Eventually(t, func() error { return server.DropRun(t.Context(), leased.Run) })

	if got := listed(); got.Name != "" {
		t.Errorf("the database is still listed, as %+v", got)
	}
	root := connect(t, strings.Replace(as("root:"+withAccount.Password, h.DSN), h.Name, "mysql", 1))
	for query, name := range map[string]string{
		"information_schema.schemata WHERE schema_name": h.Name,
		"user WHERE user":      h.User,
		"db WHERE db":          h.Name,
		"tables_priv WHERE db": h.Name,
		"procs_priv WHERE db":  h.Name,
	} {
		if got := value(t, root, "SELECT COUNT(*) FROM "+query+" = ?", name); got != "0" {
			t.Errorf("%s = %s: %s rows are left", query, name, got)
		}
	}
}

func TestWhatATestLeavesOnTheServerReachesNoLaterTest(t *testing.T) {
	onBoth(t, leaveASetting)
}

func leaveASetting(t *testing.T, d dialect) {
	o := privateOptions(private(t, d))
	o.Password, o.Env = "known", map[string]string{"MYSQL_INITDB_SKIP_TZINFO": "1"}
	const setting = "SELECT @@div_precision_increment"

	// A used database becomes a spare while the setting is changed for a moment.
	first := d.New(t, o)
	root := first.As("root", o.Password).DB
	second := d.New(t, o)
	exec(t, root, "SET GLOBAL div_precision_increment = 9")
	cleanup(t, second)
	expect.Eventually(t, func() error {
		if logins := value(t, root, "SELECT COUNT(*) FROM mysql.user WHERE user LIKE 'zukhruf%'"); logins < "3" {
			return fmt.Errorf("the server has %s logins, so the spares are not ready", logins)
		}
		return nil
	})
	exec(t, root, "SET GLOBAL div_precision_increment = DEFAULT")
	for range 3 {
		h := d.New(t, o)
		if got := value(t, h.DB, setting); got != "4" || h.ContainerID != first.ContainerID {
			t.Errorf("after a setting was put back, a test has %s on server %.12s", got, h.ContainerID)
		}
	}

	exec(t, root, "SET GLOBAL div_precision_increment = 9")
	if got := value(t, d.New(t, o).DB, setting); got != "4" {
		t.Errorf("after a setting was left, a test has %s", got)
	}
}
