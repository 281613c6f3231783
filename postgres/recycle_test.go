//go:build engine

package postgres_test

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlrows"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/proxy"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var seed = flag.Uint64("seed", 1, "the seed of the recycling property test")

// fileChanges add, remove, grow, shrink and rewrite a database's files.
var fileChanges = []string{
	"SELECT count(*) FROM orders",
	"INSERT INTO customers (name) SELECT md5(n::text) FROM generate_series(1, 3000) n",
	"UPDATE orders SET note = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)",
	"DELETE FROM orders",
	"DROP TABLE audit CASCADE",
	"CREATE TEMPORARY TABLE scratch AS SELECT generate_series(1, 5000)",
	"ALTER TABLE orders ALTER note TYPE varchar(30000)",
	"CLUSTER orders USING orders_customer",
	"REINDEX TABLE pg_class",
	"CREATE INDEX CONCURRENTLY ON orders (id, customer)",
	"ALTER TABLE customers OWNER TO pg_monitor",
	"VACUUM",
	"VACUUM (FREEZE, ANALYZE)",
	"VACUUM FULL customers",
	"VACUUM FULL pg_class, pg_attribute", // these move through pg_filenode.map
	"CHECKPOINT",
	"BEGIN; CREATE TABLE unfinished AS SELECT 1; TRUNCATE orders",
	"BEGIN; DELETE FROM customers; SELECT pg_terminate_backend(pg_backend_pid())",
}

// doubts are changes after which a database may have to be dropped instead.
var doubts = []string{
	"ALTER DATABASE THIS IS_TEMPLATE true",
	"CREATE UNLOGGED TABLE unlogged AS SELECT generate_series(1, 100)",
	"CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (connect = false)",
	`DO $$ BEGIN PERFORM lo_export(lo_create(0), 'base/' || oid || '/a; b') FROM pg_database WHERE datname = 'THIS'; END $$`,
}

// selectFiles lists the files of the database $1 with their digests. It leaves out
// pg_internal.init, a cache that any session may write or remove.
const selectFiles = `SELECT file || ' ' || md5(pg_read_binary_file('base/' || oid || '/' || file))
FROM pg_database, pg_ls_dir('base/' || oid) file WHERE datname = $1 AND file NOT LIKE 'pg_internal.init%' ORDER BY 1`

// selectContent describes the current database as its own session sees it: its rows
// in the shared catalogs, its statistics, and a digest of each table and sequence, and of some catalogs.
const selectContent = `WITH d AS (SELECT * FROM pg_database WHERE datname = current_database())
SELECT (to_jsonb(d) - 'oid' - 'datname')::text || shobj_description(oid, 'pg_database') FROM d
UNION ALL SELECT (setrole, setconfig)::text FROM pg_db_role_setting, d WHERE setdatabase = d.oid
UNION ALL SELECT (classid, nullif(objid, d.oid), refobjid, deptype)::text FROM pg_shdepend, d WHERE d.oid IN (dbid, objid)
UNION ALL SELECT (relname, n_tup_ins, n_tup_upd, n_tup_del, vacuum_count, analyze_count)::text FROM pg_stat_user_tables
UNION ALL SELECT c.oid::regclass || ' ' || query_to_xml(format('SELECT sum(hashtext(%s::text)) FROM %s t',
	CASE relkind WHEN 'S' THEN '(last_value, is_called)' ELSE 't' END, c.oid::regclass), false, true, '')::text
FROM pg_class c WHERE relkind IN ('r', 'm', 'S') AND NOT relisshared
	AND (c.oid >= 16384 OR relname IN ('pg_class', 'pg_enum', 'pg_largeobject', 'pg_policy', 'pg_trigger', 'pg_default_acl')) ORDER BY 1`

// failingTool stands in for each tool that recycling runs. While a file is named for
// it, it fails: at once, after its work, or with the first file that cp writes cut short.
const failingTool = `#!/bin/sh
tool=${0##*/}
PATH=${PATH#*:}
[ -e /tmp/tools/$tool.fault ] || exec $tool "$@"
case $(cat /tmp/tools/$tool.fault) in
after) $tool "$@" ;;
during) [ $tool != cp ] || { for folder; do :; done; echo cut >$folder/$2; } ;;
esac
exit 1`

var tools = []string{"cp", "rm", "mv", "touch"}

// recycler takes the steps of package lease by hand, on a server of its own.
type recycler struct {
	*testing.T
	observer *database.Handle
	admin    sqldb.Admin
	// excused matches the reasons for which any database may not be recycled.
	excused *regexp.Regexp
}

func newRecycler(t *testing.T, image string) *recycler {
	server := subject.Private(t)
	server.Image = image
	o := server.Options(schema.Schema{})
	o.Env = map[string]string{"PATH": "/tmp/tools:/usr/lib/postgresql/15/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	o.Settings = map[string]string{"autovacuum_naptime": "1"} // so that workers visit databases at all steps
	r := &recycler{T: t, observer: subject.New(t, o)}
	r.excused = regexp.MustCompile("the template has changed") // autovacuum may set hint bits in it
	if image == "postgres:15" {
		r.excused = regexp.MustCompile(r.excused.String() + "|may still write to an unlogged table")
	}
	r.shell("mkdir /tmp/tools; cd /tmp/tools; cat >tool <<'END'\n" + failingTool + "\nEND\nchmod +x tool; for name in " +
		strings.Join(tools, " ") + "; do /bin/ln tool $name; done")
	r.admin, _ = r.connect(r.observer.Host, r.observer.Port)
	t.Cleanup(func() { expect.NoError(t, r.admin.Close()) })
	return r
}

func randomID() string { return fmt.Sprintf("%016x", rand.Uint64()) }
func newName() string  { return ledger.NamePrefix + randomID() }

func (r *recycler) connect(host string, port int) (_ sqldb.Admin, owner string) {
	owner = randomID()
	login := database.Login{Host: host, Port: port, User: r.observer.User, Password: r.observer.Password, Name: "postgres"}
	admin, err := postgres.Connect(r.Context(), sqldb.Server{Login: login, Driver: postgres.ContainerDriver(), Owner: owner})
	expect.NoError(r, err)
	return admin, owner
}

func (r *recycler) shell(script string) {
	exec(r, r.observer, "COPY (SELECT WHERE false) TO PROGRAM $script$"+script+"$script$")
}

func (r *recycler) open(name string) *sql.DB {
	db, err := subject.Open(strings.Replace(r.observer.DSN, r.observer.Name, name, 1))
	expect.NoError(r, err)
	r.Cleanup(func() { _ = db.Close() })
	return db
}

func (r *recycler) column(db *sql.DB, query string, args ...any) []string {
	r.Helper()
	values, err := sqlrows.Column(r.Context(), db, query, args...)
	expect.NoError(r, err)
	return values
}

// template makes a template of script, on top of the template base unless that is "".
func (r *recycler) template(base, script string) string {
	name := newName()
	if base == "" {
		expect.NoError(r, r.admin.Create(r.Context(), name))
	} else {
		name = r.clone(base)
	}
	_, err := r.open(name).Exec(script)
	expect.NoError(r, err)
	_, err = r.admin.Optional().Seal(r.Context(), name)
	expect.NoError(r, err)
	return name
}

func (r *recycler) clone(template string) string {
	name := newName()
	expect.NoError(r, r.admin.Optional().Clone(r.Context(), template, name))
	return name
}

// use makes each change in a session of its own, and fences the database with those
// still open. A change may fail because of an earlier one.
func (r *recycler) use(name string, changes ...string) {
	db := r.open(name)
	for _, change := range changes {
		conn, err := db.Conn(r.Context())
		expect.NoError(r, err)
		defer conn.Close()
		_, _ = conn.ExecContext(r.Context(), "SET lock_timeout = '20ms'")
		_, _ = conn.ExecContext(r.Context(), strings.ReplaceAll(change, "THIS", name))
	}
	expect.NoError(r, r.admin.Optional().Fence(r.Context(), sqldb.Lease{Name: name}))
	expect.NoError(r, db.Close())
}

// recycle returns the database that was made of used, or "" if that failed. Either
// way, nothing else is left.
func (r *recycler) recycle(template, used string) (name string, err error) {
	name = newName()
	if err = r.admin.Optional().Recycle(r.Context(), template, used, name); err == nil {
		return name, nil
	}
	expect.NoError(r, r.admin.Drop(r.Context(), name))
	if r.admin.Drop(r.Context(), used) != nil { // package lease tries again too
		expect.NoError(r, r.admin.Drop(r.Context(), used))
	}
	return "", err
}

// dieRecycling starts to recycle used, and stops at a random step: in one of the
// tools, or at some byte that it sends. It returns the name of the half-made database.
func (r *recycler) dieRecycling(random *rand.Rand, template, used string) string {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	relay := proxy.Start(r, r.observer.Addr())
	admin, owner := r.connect(relay.Host, relay.Port)
	if random.IntN(2) == 0 {
		r.shell(fmt.Sprintf("echo %s >/tmp/tools/%s.fault", pick(random, []string{"before", "during", "after"}), pick(random, tools)))
		defer r.shell("PATH=${PATH#*:}; rm /tmp/tools/*.fault")
	} else {
		expect.NoError(r, relay.Refuse(ctx))
		expect.NoError(r, relay.CutAfter(ctx, proxy.Upstream, random.Int64N(1200)))
	}
	name := newName()
	_ = admin.Optional().Recycle(ctx, template, used, name)
	_ = admin.Close()
	expect.NoError(r, relay.Cleanup(ctx))
	expect.Eventually(r.T, func() error {
		if alive, err := r.admin.Alive(ctx, owner); err != nil || alive {
			return fmt.Errorf("the server is still at work for the dead session: %w", err)
		}
		return nil
	})
	return name
}

func pick(random *rand.Rand, items []string) string { return items[random.IntN(len(items))] }

// content reads the database name through SQL.
func (r *recycler) content(name string) []string {
	db := r.open(name)
	defer db.Close()
	return r.column(db, selectContent)
}

func (r *recycler) requireNoStrayFolder() {
	if stray := r.column(r.observer.DB, "SELECT pg_ls_dir('base') EXCEPT SELECT oid::text FROM pg_database EXCEPT SELECT 'pgsql_tmp'"); len(stray) > 0 {
		r.Errorf("the folders %q belong to no database", stray)
	}
}

func TestARecycledDatabaseEqualsANewClone(t *testing.T) {
	t.Parallel()
	for _, image := range []string{postgres.DefaultImage, "postgres:15"} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			r := newRecycler(t, image)
			logged := r.template("", strings.Replace(shop, "UNLOGGED", "", 1))
			r.playRounds(logged, 25)
			unlogged := r.template(logged, "ALTER TABLE audit SET UNLOGGED")
			r.playRounds(unlogged, 10)
			r.checkDirtyUnloggedTable(unlogged)
			r.requireNoStrayFolder()
			r.checkRefusals(logged)
		})
	}
}

// playRounds lets tests change the template's databases at random, and recycles each.
func (r *recycler) playRounds(template string, rounds int) {
	if *leasetest.Soak {
		rounds *= 20
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	all := slices.DeleteFunc(slices.Concat(changes, fileChanges), func(change string) bool { return slices.Contains(doubts, change) })
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	var fresh, files, content []string
	next := 0 // in all
	for round := range rounds {
		if len(fresh) == 0 {
			fresh = append(fresh, r.clone(template))
			files, content = r.column(r.observer.DB, selectFiles, fresh[0]), r.content(fresh[0])
		}
		used := fresh[0]
		// Most rounds take some changes in turn, so that each is made. The others change
		// only a few rows, which is restored in another way.
		made := []string{pick(random, changes[:3]), pick(random, changes[4:6])}
		if round%5 > 1 {
			made = []string{all[next%len(all)], all[(next+1)%len(all)], all[(next+2)%len(all)], pick(random, all)}
			next += 3
		}
		doubtful, dies := round%6 == 5, random.IntN(3) == 0
		if doubtful {
			made = slices.Insert(made, 0, doubts[round/6%len(doubts)])
		}
		r.use(used, made...)
		left := []string{used}
		if dies { // the next process tries to recycle both
			left = slices.Insert(left, random.IntN(2), r.dieRecycling(random, template, used))
		}
		fresh = nil
		for _, old := range left {
			if name, err := r.recycle(template, old); err == nil {
				fresh = append(fresh, name)
			} else if !doubtful && !dies && !r.excused.MatchString(err.Error()) {
				r.Fatalf("round %d: after %q: %v", round, made, err)
			}
		}
		if len(fresh) > 1 {
			r.Fatalf("round %d: one folder has become two databases", round)
		}
		for _, name := range fresh {
			if diff := cmp.Diff(files, r.column(r.observer.DB, selectFiles, name)) + cmp.Diff(content, r.content(name)); diff != "" {
				r.Fatalf("round %d: after %q, the database differs from a new clone:\n%s", round, made, diff)
			}
		}
	}
}

// checkDirtyUnloggedTable checks that a folder does not move while a buffer of an
// unlogged table is dirty. The server could write that to the restored file.
func (r *recycler) checkDirtyUnloggedTable(template string) {
	used := r.clone(template)
	file := r.column(r.open(used), "SELECT pg_relation_filenode('audit')")[0]
	r.use(used, "UPDATE audit SET what = 'changed'")
	r.shell("echo before >/tmp/tools/mv.fault")
	defer r.shell("rm /tmp/tools/mv.fault")
	err := r.admin.Optional().Recycle(r.Context(), template, used, newName())
	if err != nil && r.excused.MatchString(err.Error()) {
		return
	} else if err == nil || !strings.Contains(err.Error(), "mv ") {
		r.Fatalf("got %v, want the failure of mv", err)
	}
	if dirty := r.column(r.open(ledger.DatabaseName(r.observer.User)), `SELECT bufferid FROM zukhruf.pg_buffercache
		WHERE isdirty AND relfilenode::text = $1 AND reldatabase = (SELECT oid FROM pg_database WHERE datname = $2)`, file, used); len(dirty) > 0 {
		r.Errorf("the folder was about to move while the buffers %v were dirty", dirty)
	}
}

// checkRefusals checks particular cases in which recycling must fail. It changes the template.
func (r *recycler) checkRefusals(template string) {
	refused := func(change, message string) {
		r.Helper()
		used := r.clone(template)
		r.use(used, change)
		if _, err := r.recycle(template, used); err == nil || !strings.Contains(err.Error(), message) {
			r.Errorf("after %s, got %v, want %q", change, err, message)
		}
	}
	refused(doubts[1], "unlogged table")

	// Autovacuum must not find a half-restored folder under the used database's OID.
	used := r.clone(template)
	r.use(used, "VACUUM FULL customers")
	r.shell("echo before >/tmp/tools/cp.fault")
	if err := r.admin.Optional().Recycle(r.Context(), template, used, newName()); err == nil {
		r.Error("recycling succeeded though cp failed")
	}
	r.shell("rm /tmp/tools/cp.fault")
	if files := r.column(r.observer.DB, "SELECT pg_ls_dir('base/' || oid, true, false) FROM pg_database WHERE datname = $1", used); len(files) > 0 {
		r.Errorf("the used database still has %d files", len(files))
	}

	r.shell("mkdir /tmp/space")
	exec(r, r.observer, "CREATE TABLESPACE elsewhere LOCATION '/tmp/space'")
	refused("ALTER TABLE orders SET TABLESPACE elsewhere", "cannot be recycled")
	exec(r, r.observer, "DROP TABLESPACE elsewhere")

	earlier := r.clone(template)
	exec(r, r.observer, "ALTER DATABASE "+template+" ALLOW_CONNECTIONS true")
	r.use(template, "VACUUM FREEZE customers") // as autovacuum does to prevent wraparound
	refused("DELETE FROM customers", "the template has changed")
	for _, used := range []string{earlier, r.clone(template)} {
		r.use(used, "DELETE FROM orders")
		name, err := r.recycle(template, used)
		expect.NoError(r, err)
		if diff := cmp.Diff(r.column(r.observer.DB, selectFiles, template), r.column(r.observer.DB, selectFiles, name)); diff != "" {
			r.Errorf("the database differs from the changed template:\n%s", diff)
		}
	}
	r.requireNoStrayFolder()
}

// folderMark returns a value that only the database's own folder has, and that
// recycling keeps: the inode of a file that no test changes.
func folderMark(t *testing.T, h *database.Handle) string {
	exec(t, h, `CREATE TABLE mark (line text);
		DO $$ BEGIN EXECUTE (SELECT format('COPY mark FROM PROGRAM ''ls -i base/%s/PG_VERSION''', oid) FROM pg_database WHERE datname = current_database()); END $$`)
	return strings.Fields(value(t, h, "SELECT line FROM mark"))[0]
}

func TestTestsInARowShareAFewFolders(t *testing.T) {
	t.Parallel()
	server := subject.Private(t)
	// The view shows that a recycled database gets its own name, as a clone does.
	migrations := schema.SQL(`DO $$ BEGIN EXECUTE format('CREATE VIEW own AS SELECT %L::text AS name', current_database());
		EXECUTE format('ALTER DATABASE %I SET work_mem = 7168', current_database()); END $$`)
	// A later process starts from what this one has found out about the template.
	later := server.Child(t, func(t *testing.T, _ string) {
		for range 8 {
			h := server.Lease(t, migrations)
			want(t, h, "SELECT name || current_setting('work_mem') FROM own", h.Name+"7MB")
			expect.NoError(t, h.Cleanup(t.Context()))
		}
	})
	const tests = 40
	folders := map[string]bool{}
	for range tests {
		h := server.Lease(t, migrations)
		want(t, h, "SELECT name FROM own", h.Name)
		folders[folderMark(t, h)] = true
		expect.NoError(t, h.Cleanup(t.Context()))
	}
	if len(folders) > tests/2 {
		t.Errorf("%d tests used %d folders", tests, len(folders))
	}
	later("").Finish()
}
