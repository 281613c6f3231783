package schema_test

import (
	"embed"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var logTable = schema.SQL("CREATE TABLE log (entry TEXT)")

func logs(entry string) string { return fmt.Sprintf("INSERT INTO log VALUES ('%s');\n", entry) }

const (
	readLog = "SELECT entry FROM log ORDER BY rowid"
	never   = "INSERT INTO log VALUES ('never');\n"
)

// journal returns a Drizzle journal that lists the tags.
func journal(tags ...string) string {
	return `{"version": "7", "entries": [{"tag": "` + strings.Join(tags, `"}, {"tag": "`) + `"}]}`
}

func TestEachToolsFolderIsAppliedAsThatToolWould(t *testing.T) {
	t.Parallel()
	a, b, c := logs("a"), logs("b"), logs("c")
	for name, files := range map[string]folder{
		"numbers":          {"1_a.sql": a, "2_b.sql": b, "10_c.sql": c},
		"padded numbers":   {"0.sql": a, "009-2fa.sql": b, "10c.sql": c},
		"dotted numbers":   {"1.2_a.sql": a, "1.10_b.sql": b, "2_c.sql": c},
		"timestamps":       {"9_a.sql": a, "20240101120000_b.sql": b, "202401011200001234567890_c.sql": c},
		"dates":            {"2024-9-30_a.sql": a, "2024-10-01_b.sql": b, "2024-10-02-c.sql": c},
		"Flyway":           {"V1.1__a.sql": a, "V1_2__b.sql": b, "V10__c.sql": c, "V1__none.sql": "", "U10__c.sql": never},
		"Flyway's R":       {"V9__a.sql": a, "R__a_b.sql": b, "R__aB.sql": c},
		"Flyway's folders": {"z/V1__a.sql": a, "V2__b.sql": b, "a/R__c.sql": c},
		"Flyway's B":       {"V1__x.sql": never, "B1__x.sql": never, "V2__x.sql": never, "B2__a.sql": a, "V3__b.sql": b, "R__c.sql": c},
		"golang-migrate":   {"1_a.up.sql": a, "1_a.down.sql": never, "2_b.UP.sql": b, "2_b.DOWN.sql": never, "10_scale_down.up.sql": c},
		"goose": {
			"1_a.sql":  "-- why\n-- +goose Up\n" + a + "-- +goose StatementBegin\n" + b + "-- +goose StatementEnd\n-- +goose Down\n" + never,
			"2_c.sql":  "-- +goose NO TRANSACTION\n--+goose up \n" + c + "-- +goose Down\n-- +goose StatementBegin\nUSE 'x\n-- +goose StatementEnd",
			"embed.go": "package migrations", "1_a_test.go": "package migrations",
		},
		"goose, more dashes": {"1_a.sql": "-- +goose Up --\n" + a + b + "---- +goose Down\n" + never, "2_c.sql": "-- +goose Up\n" + c + "-- -- +goose Down\n" + never},
		"dbmate":             {"1_a.sql": "-- migrate:up\n" + a + "-- migrate:down\n" + never + "-- migrate:up transaction:false\n" + b + c + "-- migrate:down\n"},
		"sql-migrate": {
			"1_a.sql": "-- +migrate Down\n" + never + "-- +migrate Up notransaction\n" + a,
			"2_b.sql": "-- +migrate Up\n-- +migrate StatementBegin\n" + b + c + "-- +migrate StatementEnd\n-- +migrate Down\n" + never,
		},
		"tern":                       {"001_a.sql": a + b + "---- create above / drop below ----\n" + never, "002_c.sql": c, "tern.conf": ""},
		"Prisma":                     {"0_init/migration.sql": a, "20240101000000_b/migration.sql": b, "20240102000000_c/migration.sql": c, "migration_lock.toml": ""},
		"Diesel":                     {"00000000000000_a/up.sql": a, "2024-01-15-123456-0000_b/up.sql": b, "2024-01-15-123456-0000_b/down.sql": never, "20240116000000_c/up.sql": c},
		"Diesel's versions are text": {"2024-01-02-100000_a/up.sql": a, "2024-03-13_170000_b/up.sql": b, "2024-03-14-000000_c/up.sql": c},
		"Prisma orders by name":      {"10_a/migration.sql": a, "2_b/migration.sql": b, "2_c/migration.sql": c, "migration_lock.toml": ""},
		"dbmate orders by name":      {"10_a.sql": "-- migrate:up\n" + a, "2_b.sql": "-- migrate:up\n" + b + c},
		"sql-migrate's ties":         {"2-a.sql": "-- +migrate Up\n" + a, "2-b.sql": "-- +migrate Up\n" + b, "c.sql": "-- +migrate Up\n" + c},
		"tern's subfolders":          {"001_a.sql": a + b + c + "---- create above / drop below ----\n", "data/sample.sql": never, "snapshots/2_x.sql": never},
		"Atlas's subfolders":         {"db/1_a.sql": a + b + c, "db/atlas.sum": "", "db/old/2_x.sql": never},
		"Drizzle": {
			"db/0001_a.sql": a, "db/0000_b.sql": b, "db/0001_c.sql": c, "db/0001_abandoned.sql": never, "db/0002_abandoned.sql": never,
			"db/meta/_journal.json": journal("0001_a", "0000_b", "0001_c"), "db/meta/0000_snapshot.json": "", "db/schema.ts": "",
		},
		"Drizzle's breakpoints": {
			"0000_a.sql":         "INSERT INTO log VALUES ('a')\n--> statement-breakpoint\nINSERT INTO log VALUES ('b');--> statement-breakpoint\n" + c,
			"meta/_journal.json": journal("0000_a"),
		},
		"Drizzle 1":      {"20250101000000_a/migration.sql": a, "20250101000000_a/snapshot.json": "", "20250101000000_b/migration.sql": b + c},
		"rooted above":   {"db/migrations/1_a/up.sql": a, "db/migrations/2_b.sql": b + c, "db/README.md": never},
		"one file":       {"schema.sql": a + b + c},
		"other files":    {"1_a.SQL": a + b + c, "README.md": never, "atlas.sum": never, "2_b.sql.bak": never, "._1_a.sql": never, ".git/2_b.sql": never},
		"empty files":    {"1_a.sql": "", "2_b.sql": "-- nothing\n/* here; */", "3_c.sql": a + b + c, "4_d.sql": "-- +goose Up\n-- +goose StatementBegin\n-- +goose StatementEnd\n"},
		"a remark, undo": {"1_a.sql": a + "UPDATE log SET entry = entry\n-- undo\nWHERE entry = '\n# Down\n';" + b + c},
		"a remark, down": {"1_a.sql": a + b + c + "-- Down:\n-- DROP TABLE log;\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantColumn(t, mustApply(t, schema.Steps(logTable, files.schema())), readLog, "a b c")
		})
	}
}

//go:embed testdata/embedded
var embedded embed.FS

func TestAnEmbeddedFolderIsFoundBelowItsRoot(t *testing.T) {
	t.Parallel()
	for range 2 {
		wantColumn(t, mustApply(t, schema.Files(embedded)), "SELECT name FROM fruit", "fig")
	}
}

func TestVersionsAreAppliedInNumericOrderHoweverTheyAreSpelled(t *testing.T) {
	t.Parallel()
	layouts := []string{"%0*d_x.sql", "V%0*d__x.sql", "V1.%0*d__x.sql", "%0*d_x.up.sql", "m/%0*d_x/migration.sql"}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		files, number := folder{}, 0
		var want []string
		for range 12 {
			number += 1 + random.IntN(1+number*3)
			files[fmt.Sprintf(layouts[int(seed)%len(layouts)], random.IntN(8), number)] = logs(fmt.Sprint(number))
			want = append(want, fmt.Sprint(number))
		}
		wantColumn(t, mustApply(t, schema.Steps(logTable, files.schema())), readLog, strings.Join(want, " "))
	}
}

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	t.Parallel()
	const clean = "-- +goose Up\n-- a remark\nINSERT INTO log VALUES ('é\n𝄞');\n-- +goose Down\n" + never
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, content := range map[string]string{
		"CRLF":         crlf,
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"mixed":        strings.Replace(clean, "\n", "\r\n", 2),
		"pasted":       strings.Replace(clean, "-- +goose Down", " --\u00a0+goose\u00a0Down\t", 1),
		"BOM":          "\ufeff" + clean,
		"UTF-16LE":     utf16(unicode.LittleEndian),
		"UTF-16BE":     utf16(unicode.BigEndian),
		"no semicolon": clean[:strings.Index(clean, ";")],
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, s := range []schema.Schema{folder{"1_a.sql": content}.schema(), schema.SQL(content)} {
				wantColumn(t, mustApply(t, schema.Steps(logTable, s)), readLog, "é\n𝄞")
			}
		})
	}
}

func TestACarriageReturnInADumpsStringIsData(t *testing.T) {
	t.Parallel()
	wantColumn(t, mustApply(t, schema.Steps(logTable, schema.SQL(logs("a\r\nb")))), readLog, "a\r\nb")
}

func TestWhatCouldBeMisreadIsRefusedBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files folder
		want  string
	}{
		"no SQL":              {folder{"README.md": ""}, "no .sql file"},
		"only down":           {folder{"1_a.down.sql": ""}, "no .sql file"},
		"Go":                  {folder{"1_a.sql": "", "2_b.go": ""}, "2_b.go is a migration that is not a .sql file"},
		"Java":                {folder{"V1__a.sql": "", "V2__b.java": ""}, "V2__b.java"},
		"one version":         {folder{"01_a.sql": "", "1_b.sql": ""}, "01_a.sql and 1_b.sql have the same version"},
		"one Flyway version":  {folder{"V1.0__a.sql": "", "V1__b.sql": ""}, "same version"},
		"no version":          {folder{"1_a.sql": "", "seed.sql": ""}, "seed.sql has no version"},
		"two folders":         {folder{"mysql/1_a.sql": "", "postgres/2_a.sql": ""}, "different folders"},
		"a plain subfolder":   {folder{"1_a.sql": "", "data/2_a.sql": ""}, "//go:embed *.sql"},
		"two journals":        {folder{"a/meta/_journal.json": "", "b/meta/_journal.json": ""}, "different folders"},
		"beside a journal":    {folder{"a/meta/_journal.json": journal("0_a"), "a/0_a.sql": "", "1_b.sql": ""}, "different folders"},
		"a journal left out":  {folder{"0000_a.sql": "", "meta/0000_snapshot.json": ""}, "all:"},
		"one Diesel version":  {folder{"2024-03-13_1_a/up.sql": "", "2024-03-13_2_b/up.sql": ""}, "same version"},
		"USE":                 {folder{"1_a.sql": "\nUSE other;"}, "1_a.sql:2: USE switches database"},
		"an open string":      {folder{"1_a.sql": "-- +goose Up\n\nSELECT 'a;\n"}, "1_a.sql:3: a string is never closed"},
		"before Up":           {folder{"1_a.sql": "SELECT 1;\n-- +goose Up\n"}, `1_a.sql:2: "-- +goose Up" follows statements`},
		"no Up":               {folder{"1_a.sql": "SELECT 1;\n-- migrate:down\n"}, "1_a.sql:2:"},
		"a misspelled marker": {folder{"1_a.sql": "-- +goose Up\n-- +goose Dwon\n"}, `1_a.sql:2: "-- +goose Dwon" is not supported`},
		"the same in dbmate":  {folder{"1_a.sql": "-- migrate:up\n-- migrate:dwon\n"}, `1_a.sql:2: "-- migrate:dwon" is not supported`},
		"micrate":             {folder{"1_a.sql": "-- +micrate Up\nSELECT 1;\n-- +micrate Down\nSELECT 2;"}, "1_a.sql:3: this comment seems to start the down section"},
		"ENVSUB":              {folder{"1_a.sql": "-- +goose Up\n-- +goose ENVSUB ON\nSELECT '$USER';"}, "1_a.sql:3: goose's variables, such as $USER"},
		"an open block":       {folder{"1_a.sql": "-- +goose Up\n-- +goose StatementBegin\n"}, "1_a.sql:2: StatementBegin has no StatementEnd"},
		"Down in a block":     {folder{"1_a.sql": "-- +goose Up\n-- +goose StatementBegin\n-- +goose Down\n"}, "1_a.sql:3:"},
		"a stray block end":   {folder{"1_a.sql": "-- +goose Up\n-- +goose StatementEnd\n"}, "has no StatementBegin"},
		"another tool's Down": {folder{"1_a.sql": "-- Up\nSELECT 1;\n-- Down\nSELECT 2;"}, "1_a.sql:3: this comment seems to start the down section"},
		"MyBatis":             {folder{"1_a.sql": "SELECT 1;\n-- //@UNDO\nSELECT 2;"}, "1_a.sql:2:"},
		"Liquibase":           {folder{"1_a.sql": "--liquibase formatted sql\n"}, "1_a.sql:1:"},
		"an Atlas checkpoint": {folder{"1_a.sql": "-- atlas:checkpoint\n"}, "1_a.sql:1:"},
		"a tern template":     {folder{"1_a.sql": "SELECT\n'{{.a}}';", "2_b.sql": "---- create above / drop below ----"}, "1_a.sql:2: tern's"},
		"a placeholder":       {folder{"V1__a.sql": "SELECT '${user}';"}, "V1__a.sql:1: Flyway's placeholders, such as ${user}"},
		"a Flyway condition":  {folder{"V1__a.sql": "", "V1__a.sql.conf": "\nshouldExecute=false"}, "V1__a.sql.conf:2:"},
		"UTF-16 with no mark": {folder{"1_a.sql": "S\x00E\x00"}, "1_a.sql:1: there is a NUL byte"},
		"Latin-1":             {folder{"1_a.sql": "SELECT\n'caf\xe9'"}, "1_a.sql:2: the text is not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, err := apply(t, schema.Steps(logTable, c.files.schema()))
			expect.ErrorContains(t, err, c.want, "schema.Migrator")
			wantColumn(t, h, "SELECT name FROM sqlite_schema", "")
		})
	}
}

func TestAFailureNamesTheFileTheLineAndTheCause(t *testing.T) {
	t.Parallel()
	_, err := apply(t, schema.Steps(logTable, folder{"db/1_a.sql": "-- +goose Up\n" + logs("a") + "\nINSERT INTO missing\nVALUES (1);\n" + logs("b")}.schema()))
	expect.ErrorContains(t, err, "db/1_a.sql:4:", "no such table: missing", "INSERT INTO missing …")
	_, err = apply(t, schema.SQL("CREATE\u00a0TABLE pasted (id int)"))
	expect.ErrorContains(t, err, "invisible character U+00A0")
}

func TestAFailureSaysWhatTheFoldersOwnToolWouldHaveDoneFirst(t *testing.T) {
	t.Parallel()
	_, err := apply(t, folder{"V1__a.sql": "", "V3__c.sql": "DELETE FROM made_in_java"}.schema())
	expect.ErrorContains(t, err, "V3__c.sql:1:", "no V2", "Java migrations")
	_, err = apply(t, folder{"V10__a.sql": "", "V20__b.sql": "DELETE FROM flyway_schema_history"}.schema())
	expect.ErrorContains(t, err, "does not make flyway_schema_history")
	if _, err = apply(t, folder{"V10__a.sql": "", "V20__b.sql": "oops"}.schema()); err == nil || strings.Contains(err.Error(), "Java") {
		t.Errorf("got %v, want an error that does not take numbering by tens for a gap", err)
	}
}

func TestABrokenJournalIsNamed(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"<<<<<<< HEAD":       "meta/_journal.json is not a journal",
		"{}":                 "lists no migration",
		journal("0001_b"):    `lists "0001_b", but there is no 0001_b.sql`,
		journal("../0000_a"): "there is no ../0000_a.sql",
	} {
		_, err := apply(t, folder{"0000_a.sql": "", "meta/_journal.json": content}.schema())
		expect.ErrorContains(t, err, want)
	}
}

func TestPlaceholdersOfAnyToolTakeTheGivenValues(t *testing.T) {
	t.Parallel()
	values := map[string]string{"${a}": "1", "{{ .a }}": "2", "$A": "3", "$AB": "$A{{b}}${b}", "${kept}": "${kept}", ":a": "unused"}
	for want, files := range map[string]folder{
		"1$A{{b}}${b}${kept}": {"V1__a.sql": logs("${a}$AB${kept}")},
		"2$A{{b}}${b}":        {"1_a.sql": logs("{{ .a }}$AB"), "tern.conf": ""},
		"13 $C":               {"1_a.sql": "-- +goose Up\n-- +goose ENVSUB ON\n" + logs("${a}$A") + "-- +goose ENVSUB OFF\n" + logs("$C")},
	} {
		wantColumn(t, mustApply(t, schema.Substitute(schema.Steps(logTable, files.schema()), values)), readLog, want)
	}
	nested := schema.Substitute(schema.Substitute(schema.SQL(logs("${a}${b}")), map[string]string{"${a}": "1"}), map[string]string{"${a}": "x", "${b}": "2"})
	wantColumn(t, mustApply(t, schema.Steps(logTable, nested)), readLog, "12")

	_, err := apply(t, schema.Substitute(folder{"V1__a.sql": "SELECT ${a},\n${other}"}.schema(), values))
	expect.ErrorContains(t, err, "V1__a.sql:2:", "${other}", "schema.Substitute")
	_, err = apply(t, schema.Substitute(logTable, map[string]string{"": "x"}))
	expect.ErrorContains(t, err, "a placeholder is empty")
}

func TestAMissingFolderIsNamed(t *testing.T) {
	t.Parallel()
	_, err := apply(t, schema.Files(os.DirFS("no-such-folder")))
	expect.ErrorContains(t, err, "schema.Files", filepath.Join("schema", "no-such-folder"))
	_, err = apply(t, schema.Files(nil))
	expect.ErrorContains(t, err, "the file system is nil")
}

func TestAFileIsATransactionUnlessItSaysOtherwise(t *testing.T) {
	t.Parallel()
	const (
		tables   = "CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (id REFERENCES parent DEFERRABLE INITIALLY DEFERRED);\n"
		deferred = tables + "INSERT INTO child VALUES (1); INSERT INTO parent VALUES (1);\n"
	)
	for _, script := range []string{
		deferred,
		"-- +goose Up\n-- +goose StatementBegin\n" + deferred + "-- +goose StatementEnd\n",
		deferred + "---- create above / drop below ----\n---- tern: disable-tx ----\n",
	} {
		wantColumn(t, mustApply(t, schema.SQL(script)), "SELECT id FROM child", "1")
	}
	for _, files := range []folder{
		{"1_a.sql": "-- +goose NO TRANSACTION\n-- +goose Up\n" + deferred},
		{"1_a.sql": "-- +goose Up\n" + deferred + "-- +goose Down\n-- +goose NO TRANSACTION\n"},
		{"1_a.sql": "-- +migrate Up notransaction\n" + deferred},
		{"1_a.sql": "-- migrate:up transaction:false\n" + deferred},
		{"1_a.sql": "---- tern: disable-tx ----\n" + deferred},
		{"1_a.sql": "-- atlas:txmode none\n" + deferred},
		{"1_a/up.sql": deferred, "1_a/metadata.toml": "run_in_transaction = false\n"},
		{"V1__a.sql": deferred, "V1__a.sql.conf": "executeInTransaction=false"},
	} {
		_, err := apply(t, files.schema())
		expect.ErrorContains(t, err, "FOREIGN KEY", "INSERT INTO child")
	}
	_, err := apply(t, schema.SQL(tables+"INSERT INTO child VALUES (1)"))
	expect.ErrorContains(t, err, "schema.SQL:2: committing", "FOREIGN KEY")
}

func TestAFileMayRunItsOwnTransactions(t *testing.T) {
	t.Parallel()
	h := mustApply(t, schema.Steps(logTable, folder{
		"1_a.sql": logs("a") + "BEGIN;" + never + "ROLLBACK; VACUUM; BEGIN;" + logs("b") + "SAVEPOINT s;" + never + "ROLLBACK TO s; END;",
		"2_b.sql": "-- +goose Up\n-- +goose StatementBegin\nBEGIN;" + logs("c") + "COMMIT;\n-- +goose StatementEnd\n",
		"3_c.sql": "BEGIN;" + logs("d"),
	}.schema()))
	wantColumn(t, h, readLog, "a b c d")
}

func TestRebuildingASQLiteTableKeepsItsChildren(t *testing.T) {
	t.Parallel()
	h := mustApply(t, folder{
		"1_a/migration.sql": `CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (id REFERENCES parent ON DELETE CASCADE);
			INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);`,
		"2_b/migration.sql": `PRAGMA defer_foreign_keys=ON; PRAGMA foreign_keys=OFF;
			CREATE TABLE new (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO new (id) SELECT id FROM parent;
			DROP TABLE parent; ALTER TABLE new RENAME TO parent; PRAGMA foreign_keys=ON;`,
	}.schema())
	wantColumn(t, h, "SELECT id FROM child", "1")
}

func TestASessionLastsForOneStep(t *testing.T) {
	t.Parallel()
	files := folder{"1_a.sql": "CREATE TEMP TABLE scratch AS SELECT 'a'", "2_b.sql": "INSERT INTO log SELECT * FROM scratch"}.schema()
	h := mustApply(t, schema.Steps(logTable, files, files))
	wantColumn(t, h, readLog, "a a")
	wantColumn(t, h, "SELECT name FROM sqlite_temp_schema", "")
}

func TestLinksAreFollowedAndALoopIsRefused(t *testing.T) {
	t.Parallel()
	target, dir := t.TempDir(), t.TempDir()
	if err := os.CopyFS(target, folder{"up.sql": logs("a")}.fs()); err != nil {
		t.Fatal(err)
	}
	for name, to := range map[string]string{"1_a": target, "2_b.sql": filepath.Join(target, "up.sql"), "broken": "nowhere"} {
		if err := os.Symlink(to, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	wantColumn(t, mustApply(t, schema.Steps(logTable, schema.Files(os.DirFS(dir)))), readLog, "a a")
	if err := os.Symlink(dir, filepath.Join(dir, "loop")); err != nil {
		t.Fatal(err)
	}
	_, err := apply(t, schema.Files(os.DirFS(dir)))
	expect.ErrorContains(t, err, "loop?")
}

// hugeFS says that each of its files is of 2 GiB.
type hugeFS struct{ fs.ReadDirFS }

func (h hugeFS) Open(name string) (fs.File, error) {
	f, err := h.ReadDirFS.Open(name)
	return hugeFile{f}, err
}

type (
	hugeFile struct{ fs.File }
	hugeInfo struct{ fs.FileInfo }
)

func (hugeFile) Stat() (fs.FileInfo, error) { return hugeInfo{}, nil }
func (hugeFile) Read([]byte) (int, error)   { panic("a file past the limit was read") }
func (hugeInfo) Size() int64                { return 2 << 30 }

func TestAFilePastTheLimitIsRefusedUnread(t *testing.T) {
	t.Parallel()
	huge := hugeFS{folder{"1_a.sql": ""}.fs()}
	for _, s := range []schema.Schema{schema.Files(huge), schema.Migrator("k", huge, nothing)} {
		_, err := apply(t, s)
		expect.ErrorContains(t, err, "1_a.sql", "1 GiB")
	}
}
