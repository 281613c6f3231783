//go:build engine

package mysqlfamily_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// A feature is a part of a schema that has state which no dump shows.
type feature struct {
	name   string
	only   string // the one dialect that has it, if not both
	schema string
	// probes show that state. They are statements, split at " ; ", and may write.
	probes string
	// changes leave the rows and definitions as they were, or nearly.
	changes []string
}

// thousand selects n from 0 to 999.
const thousand = "(SELECT a.n * 100 + b.n * 10 + c.n AS n FROM " + digits + " a, " + digits + " b, " + digits + " c) thousand"

const digits = "(SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"

func search(table, words string) string {
	match := "MATCH (body) AGAINST ('" + words + "')"
	return "SELECT id, " + match + " FROM " + table + " WHERE " + match
}

// resetFeatures are copied from the template and reset in place.
var resetFeatures = []feature{
	{
		name: "a FULLTEXT index with rows",
		schema: `CREATE TABLE posts (id INT AUTO_INCREMENT PRIMARY KEY, body TEXT, FULLTEXT (body)) AUTO_INCREMENT = 20;
			INSERT INTO posts VALUES (1, 'red apple'), (2, 'red apple'), (3, 'green pear'), (4, 'ripe plum'), (5, 'dry fig')`,
		probes: search("posts", "apple pear") + " ; INSERT INTO posts (body) VALUES ('about quince') ; " + search("posts", "about") + " ; " + search("posts", "quince"),
		changes: []string{
			"UPDATE posts SET body = 'quince' WHERE id = 1 ; UPDATE posts SET body = 'red apple' WHERE id = 1",
			"INSERT INTO posts VALUES (9, 'apple quince') ; DELETE FROM posts WHERE id = 9",
			"SET innodb_ft_enable_stopword = 0 ; TRUNCATE posts",
		},
	},
	{
		name: "a FULLTEXT index without stopwords",
		schema: `SET innodb_ft_enable_stopword = 0;
			CREATE TABLE ` + "`help-pages`" + ` (id INT PRIMARY KEY, body TEXT, FULLTEXT (body));
			SET innodb_ft_enable_stopword = DEFAULT`,
		probes:  "INSERT INTO `help-pages` VALUES (1, 'about us'), (2, 'contact'), (3, 'prices') ; " + search("`help-pages`", "about"),
		changes: []string{"INSERT INTO `help-pages` VALUES (1, 'about') ; DELETE FROM `help-pages`", "TRUNCATE `help-pages`"},
	},
	{
		name: "types inside JSON", only: "mysql",
		schema: `CREATE TABLE documents (id INT PRIMARY KEY, doc JSON);
			INSERT INTO documents VALUES (1, JSON_OBJECT('price', 1.5, 'day', DATE '2020-01-02', 'count', CAST(3 AS UNSIGNED)))`,
		probes:  "SELECT JSON_TYPE(doc->'$.price'), JSON_TYPE(doc->'$.day'), JSON_TYPE(doc->'$.count'), JSON_STORAGE_FREE(doc) FROM documents",
		changes: []string{"UPDATE documents SET doc = CAST(doc AS CHAR)", "SET @text = (SELECT CONCAT(doc) FROM documents) ; REPLACE INTO documents VALUES (1, @text)"},
	},
	{
		name: "values that print alike",
		schema: `CREATE TABLE alike (id INT PRIMARY KEY, choice ENUM('', 'a'), zero DOUBLE, n INT, third DECIMAL(20, 15) AS (CAST(n / 3 AS CHAR)) STORED);
			INSERT INTO alike (id, choice, zero, n) VALUES (1, '', 0, 1)`,
		probes: "SELECT choice + 0, ATAN2(zero, -1), third FROM alike",
		changes: []string{
			"UPDATE IGNORE alike SET choice = 'invalid'",
			"UPDATE alike SET zero = 1 ; UPDATE alike SET zero = -0e0",
			"SET div_precision_increment = 12 ; UPDATE alike SET n = 2 ; UPDATE alike SET n = 1",
		},
	},
	{
		name: "programs from before a change of collation",
		schema: `ALTER DATABASE CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
			CREATE FUNCTION is_a(word VARCHAR(9)) RETURNS INT DETERMINISTIC RETURN word = 'a';
			CREATE TABLE noted (id INT PRIMARY KEY, note VARCHAR(40));
			INSERT INTO noted VALUES (1, 'seed');
			DELIMITER //
			CREATE TRIGGER noting BEFORE INSERT ON noted FOR EACH ROW BEGIN DECLARE v VARCHAR(9) DEFAULT ''; SET NEW.note = COLLATION(v); END//
			DELIMITER ;
			ALTER DATABASE COLLATE utf8mb4_general_ci`,
		probes: "SELECT is_a('A'), @@collation_database ; INSERT INTO noted (id) VALUES (2) ; SELECT * FROM noted",
		changes: []string{
			"DELETE FROM noted",
			"DROP FUNCTION is_a ; CREATE DEFINER = root FUNCTION is_a(word VARCHAR(9)) RETURNS INT DETERMINISTIC RETURN word = 'a'",
		},
	},
	{
		name:   "an empty MEMORY table",
		schema: "CREATE TABLE cache (n INT, pad CHAR(200), KEY (n)) ENGINE = MEMORY",
		probes: "INSERT INTO cache SELECT n % 2, n FROM " + thousand + " ORDER BY n ; SELECT pad FROM cache WHERE n = 1 LIMIT 3",
		changes: []string{
			"SET max_heap_table_size = 16384 ; ALTER TABLE cache ENGINE = MEMORY",
			"SET max_heap_table_size = 16384 ; TRUNCATE cache",
			"INSERT INTO cache (n) VALUES (1), (2), (3) ; DELETE FROM cache WHERE n > 0",
		},
	},
	{
		// Once such an index outgrows a page, its order is random even in a migrated database.
		name: "a SPATIAL index",
		schema: `CREATE TABLE places (id INT PRIMARY KEY, spot POINT NOT NULL /*!80003 SRID 0 */, SPATIAL KEY (spot));
			INSERT INTO places SELECT -n - 1, POINT(n * 7 % 10, n * 3 % 10) FROM ` + digits + ` ten`,
		probes:  "SELECT id FROM places FORCE INDEX (spot) WHERE MBRContains(LINESTRING(POINT(-1, -1), POINT(8, 8)), spot)",
		changes: []string{"INSERT INTO places SELECT n, POINT(n % 11, n % 7) FROM " + thousand + " ; DELETE FROM places WHERE id >= 0"},
	},
	{
		name:   "a table that is altered and altered back",
		schema: "CREATE TABLE plain (id INT PRIMARY KEY, body TEXT)",
		// The server warns that it adds a hidden column, unless an earlier FULLTEXT index has left one.
		probes: "ALTER TABLE plain ADD FULLTEXT (body) ; SHOW WARNINGS",
		changes: []string{
			"ALTER TABLE plain ADD COLUMN extra INT ; ALTER TABLE plain DROP COLUMN extra",
			"ALTER TABLE plain ADD FULLTEXT words (body) ; ALTER TABLE plain DROP INDEX words",
		},
	},
	{
		name: "views from in and out of strict mode",
		schema: `CREATE TABLE people (first VARCHAR(9) NOT NULL);
			CREATE VIEW strictly AS SELECT CONCAT(first, '!') AS shout FROM people;
			SET sql_mode = '';
			CREATE VIEW loosely AS SELECT CONCAT(first, '!') AS shout FROM people;
			SET sql_mode = DEFAULT`,
		probes:  "SHOW COLUMNS FROM strictly ; SHOW COLUMNS FROM loosely",
		changes: []string{"SET sql_mode = '' ; ALTER DEFINER = root VIEW strictly AS SELECT CONCAT(first, '!') AS shout FROM people"},
	},
	{
		name: "text outside the Basic Multilingual Plane",
		schema: `CREATE TABLE marks (id INT PRIMARY KEY, mark VARCHAR(9) CHECK (mark <> '🚫'), signed VARCHAR(19) AS (CONCAT(mark, '🖊'))) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
			CREATE VIEW smiles AS SELECT '🙂' AS face`,
		probes:  "INSERT INTO marks (id, mark) VALUES (1, '🚫') ; INSERT INTO marks (id, mark) VALUES (2, '?') ; SELECT * FROM marks ; SELECT * FROM smiles",
		changes: []string{"DO 1"},
	},
}

// implicitKeys is copied from the template. Its probes change definitions.
var implicitKeys = feature{
	name: "indexes that foreign keys made",
	schema: `CREATE TABLE parents (id INT PRIMARY KEY, code INT, UNIQUE (id, code));
		CREATE TABLE children (
		  gone INT, unnamed INT, own INT, named INT, x INT, y INT,
		  CONSTRAINT dropped FOREIGN KEY (gone) REFERENCES parents (id),
		  FOREIGN KEY (unnamed) REFERENCES parents (id),
		  KEY (own), FOREIGN KEY (own) REFERENCES parents (id),
		  CONSTRAINT by_name FOREIGN KEY (named) REFERENCES parents (id) ON DELETE CASCADE,
		  FOREIGN KEY (x, y) REFERENCES parents (id, code));
		ALTER TABLE children DROP FOREIGN KEY dropped`,
	probes: "ALTER TABLE children ADD KEY a (gone), ADD KEY b (unnamed), ADD KEY c (own), ADD KEY d (named), ADD KEY e (x, y) ; SHOW CREATE TABLE children",
}

// migratedFeatures cannot be copied, so each test's database is migrated.
var migratedFeatures = []feature{
	{
		name: "a FULLTEXT index that was written out of order",
		schema: `CREATE TABLE shuffled (id INT PRIMARY KEY, body TEXT, FULLTEXT (body));
			INSERT INTO shuffled VALUES (2, 'apple'), (1, 'apple'), (3, 'pear')`,
		probes: search("shuffled", "apple"),
	},
	{
		name: "a FULLTEXT index that remembers deleted rows",
		schema: `CREATE TABLE pruned (id INT PRIMARY KEY, body TEXT, FULLTEXT (body));
			INSERT INTO pruned VALUES (1, 'apple'); COMMIT; DELETE FROM pruned`,
		probes: "INSERT INTO pruned VALUES (1, 'apple'), (2, 'pear'), (3, 'plum'), (4, 'fig') ; " + search("pruned", "apple"),
	},
	{
		name: "stopwords of the schema's own",
		schema: `CREATE TABLE stopwords (value VARCHAR(30)) CHARACTER SET latin1; INSERT INTO stopwords VALUES ('apple');
			SET innodb_ft_user_stopword_table = CONCAT(DATABASE(), '/stopwords');
			CREATE TABLE filtered (id INT PRIMARY KEY, body TEXT, FULLTEXT (body)) CHARACTER SET latin1;
			SET innodb_ft_user_stopword_table = DEFAULT`,
		probes: "INSERT INTO filtered VALUES (1, 'apple'), (2, 'about'), (3, 'plum') ; " + search("filtered", "apple about"),
	},
	{
		name:   "a MEMORY table's own size limit",
		schema: "SET max_heap_table_size = 65536; CREATE TABLE small (pad CHAR(200)) ENGINE = MEMORY; SET max_heap_table_size = DEFAULT",
		probes: "INSERT INTO small SELECT n FROM " + thousand + " ; SELECT COUNT(*) FROM small",
	},
	{
		name:   "a gap in a MyISAM table",
		schema: "CREATE TABLE gaps (n INT) ENGINE = MyISAM; INSERT INTO gaps VALUES (1), (2), (3); DELETE FROM gaps WHERE n = 1",
		probes: "INSERT INTO gaps VALUES (4) ; SELECT * FROM gaps",
	},
	{
		name: "a gap in an Aria table", only: "mariadb",
		schema: "CREATE TABLE slots (n INT) ENGINE = Aria; INSERT INTO slots VALUES (1), (2), (3); DELETE FROM slots WHERE n = 1",
		probes: "INSERT INTO slots VALUES (4) ; SELECT * FROM slots",
	},
	{
		name:   "a MEMORY table's hash chain",
		schema: "CREATE TABLE chained (id INT, n INT, KEY (n)) ENGINE = MEMORY; INSERT INTO chained VALUES (1, 0), (2, 1), (3, 1); UPDATE chained SET n = 1",
		probes: "SELECT id FROM chained FORCE INDEX (n) WHERE n = 1",
	},
	{
		name: "a stored column that depends on the session",
		schema: `CREATE TABLE thirds (n INT, third DECIMAL(20, 15) AS (CAST(n / 3 AS CHAR)) STORED);
			SET div_precision_increment = 12; FLUSH TABLES thirds; INSERT INTO thirds (n) VALUES (1); SET div_precision_increment = DEFAULT`,
		probes: "SELECT * FROM thirds",
	},
	{
		name: "a histogram", only: "mysql",
		schema: "CREATE TABLE skewed (n INT); INSERT INTO skewed VALUES (1), (1), (2); ANALYZE TABLE skewed UPDATE HISTOGRAM ON n",
		probes: "SELECT histogram->'$.buckets' FROM information_schema.column_statistics WHERE schema_name = DATABASE()",
	},
	{
		name:   "a column that has outlived its table's character set",
		schema: "CREATE TABLE legacy (word VARCHAR(9)) CHARACTER SET latin1; ALTER TABLE legacy DEFAULT CHARACTER SET utf8mb4",
		probes: "SHOW CREATE TABLE legacy",
	},
	{
		name:   "a view of a table that is gone",
		schema: "CREATE TABLE gone (n INT); CREATE VIEW stale AS SELECT n FROM gone; DROP TABLE gone",
		probes: "CREATE TABLE gone (n INT) ; SELECT COUNT(*) FROM stale",
	},
}

func featuresFor(d dialect, features ...feature) []feature {
	return slices.DeleteFunc(slices.Clone(features), func(f feature) bool { return f.only != "" && f.only != d.name })
}

// An examiner compares the dump and the behaviour of fixtures with those of a
// database that was really just migrated.
type examiner struct {
	t        *testing.T
	d        dialect
	options  mysql.Options
	probes   []string
	migrated []string
	applied  int                 // how often the schema has been applied for a fixture
	dirt     map[string][]string // the changes to each database since it was last probed
	reused   int                 // how many of those came back
}

func examine(t *testing.T, d dialect, o mysql.Options, features ...feature) *examiner {
	e := &examiner{t: t, d: d, options: o, dirt: map[string][]string{}}
	var scripts []string
	for _, f := range features {
		scripts = append(scripts, f.schema+";\n")
		e.probes = append(e.probes, strings.Split(f.probes, " ; ")...)
	}
	script := schema.SQL(strings.Join(scripts, ""))
	// This is another schema, so the probes do not spoil the template that is under test.
	o.Schema = schema.Steps(script, schema.Func(func(ctx context.Context, h *database.Handle) (err error) {
		e.migrated, err = observe(ctx, h, e.probes)
		return err
	}))
	cleanup(t, d.New(t, o))
	e.options.Schema = schema.Steps(script, schema.Func(func(context.Context, *database.Handle) error {
		e.applied++
		return nil
	}))
	return e
}

// probe checks a database, which changes it, and gives it back.
func (e *examiner) probe(h *database.Handle) {
	e.t.Helper()
	got, err := observe(e.t.Context(), h, e.probes)
	if diff := cmp.Diff(e.migrated, got); diff != "" || err != nil {
		e.t.Fatalf("after %q, the database is not fresh: %v (-migrated +got):\n%s", e.dirt[h.Name], err, diff)
	}
	delete(e.dirt, h.Name)
	cleanup(e.t, h)
}

// acquire returns a database that has no changes waiting to be probed. Changes
// and probes take turns, because a probe's writes could make a reset repair what
// it would have missed.
func (e *examiner) acquire() *database.Handle {
	e.t.Helper()
	for {
		h := e.d.New(e.t, e.options)
		if len(e.dirt[h.Name]) == 0 {
			return h
		}
		e.reused++
		e.probe(h)
	}
}

func (e *examiner) change(changes ...string) {
	e.t.Helper()
	h := e.acquire()
	e.dirt[h.Name] = changes
	for _, change := range changes {
		// One change can make the next fail half way, which is dirt too.
		if _, err := connect(e.t, h.DSN).ExecContext(e.t.Context(), change); err != nil && len(changes) == 1 {
			e.t.Fatalf("%s: %v", change, err)
		}
	}
	cleanup(e.t, h)
}

// drain probes the databases that still wait as spares.
func (e *examiner) drain(spares int) {
	e.t.Helper()
	for range spares {
		e.probe(e.acquire())
	}
}

func TestACopyBehavesLikeAMigratedDatabaseAfterChangesThatWerePutBack(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		for _, f := range featuresFor(d, append(resetFeatures, implicitKeys)...) {
			t.Run(f.name, func(t *testing.T) {
				e := examine(t, d, mysql.Options{}, f)
				e.drain(1)
				for _, change := range f.changes {
					e.change(change)
				}
				e.drain(3)
				if e.applied != 1 {
					t.Errorf("the schema was applied %d times, want once", e.applied)
				}
			})
		}
	})
}

func TestWhatACopyWouldLoseIsMigratedForEachTest(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		for _, f := range featuresFor(d, migratedFeatures...) {
			t.Run(f.name, func(t *testing.T) { examine(t, d, mysql.Options{}, f).drain(2) })
		}
	})
}

func TestRandomSchemasBehaveLikeMigratedOnesAfterRandomChanges(t *testing.T) {
	onBoth(t, func(t *testing.T, d dialect) {
		random := rand.New(rand.NewPCG(*seed, 1))
		const testsPerSchema = 5
		reused := 0
		for range *rounds / testsPerSchema {
			features := featuresFor(d, resetFeatures...)
			random.Shuffle(len(features), func(i, j int) { features[i], features[j] = features[j], features[i] })
			features = features[:4]
			e := examine(t, d, mysql.Options{}, features...)
			for range testsPerSchema {
				changes := make([]string, 2)
				for i := range changes {
					own := features[random.IntN(len(features))].changes
					changes[i] = own[random.IntN(len(own))]
				}
				e.change(changes...)
			}
			e.drain(2)
			reused += e.reused
		}
		if reused == 0 {
			t.Error("no database was reset in place")
		}
	})
}
