// Package schema says what a test's database starts with: its migrations and
// seed rows. Most projects need only [Files], in a package variable:
//
//	var migrations = schema.Files(os.DirFS("migrations"))
//	var seeded = schema.Steps(migrations, schema.SQL("INSERT INTO orders (item) VALUES ('tea')"))
//
// A schema is applied once, to a template database, and each test gets a copy of
// that. How long the template is reused depends on the kind of schema:
//
//   - [Files] and [SQL]: until their content changes. A seed that writes the current
//     time into rows is applied again by each go test command.
//   - [CachedMigrator]: until its key or its files change.
//   - [Migrator]: for one go test command.
//   - [Func]: for one test process.
//
// If the first steps or files of a schema already have a template, only the rest is
// applied. So a new seed or a new migration file does not run the earlier ones again.
//
// These functions read nothing and cannot fail. An error fails the first test that
// uses the schema.
package schema

import (
	"context"
	"io/fs"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
)

// Schema is the migrations and seed rows that a database starts with. The zero
// value is empty. Tests may share one value, in parallel and across dialects.
type Schema struct{ ref }

type ref = migration.Ref // embedded under this unexported name

func wrap(s migration.Schema) Schema { return Schema{migration.RefTo(s)} }

// SQL is a script of any number of statements. It is read like one file of
// [Files].
func SQL(script string) Schema { return wrap(migration.SQL(script)) }

// Files is the .sql files of a migrations folder, applied as the folder's own
// tool would apply them. It reads the layouts of goose, golang-migrate, dbmate,
// sql-migrate, tern, Flyway, Atlas, Prisma, Diesel and Drizzle, and the output
// of pg_dump and mysqldump. It refuses a folder that it could misread: use
// [Migrator] for such a folder.
//
// For the first five tools it also writes the tool's version table, so a service
// that migrates as it starts finds nothing to do.
//
// It sees only what is in fsys. Flyway's Java migrations, which are usually in
// another tree, are not applied.
//
// The files are read when the schema is first used, and never again. To see
// files that have changed since, call Files again.
func Files(fsys fs.FS) Schema { return wrap(migration.Files(fsys)) }

// Substitute gives values to the placeholders in the [SQL] and [Files] of s. Each
// key is a placeholder exactly as the files spell it, whatever the tool:
//
//	schema.Substitute(schema.Files(fsys), map[string]string{"${owner}": "app", "{{.prefix}}": "shop_"})
//
// A value is put in as it is, without quoting, and is not searched for further
// placeholders. The values are part of what identifies the template.
func Substitute(s Schema, values map[string]string) Schema {
	return wrap(migration.Substitute(migration.Of(s), values))
}

// Migrator runs a migration tool, such as goose or golang-migrate.
//
// In one test process, Migrators with the same key and the same files in fsys share
// a template, and only one of their apply functions is called. So the key, which
// is required, must name whatever else decides the result: the tool and its
// options. fsys must contain every file that apply reads, and may be nil.
//
// The packages of one go test command share the template too, if fsys is not nil and
// the schema is a variable of a package that their tests import. Otherwise each
// package applies it. The next command applies it again.
//
// The handle that apply gets is valid until it returns. Closing its DB is allowed.
func Migrator(key string, fsys fs.FS, apply func(context.Context, *database.Handle) error) Schema {
	return wrap(migration.Migrator(key, fsys, apply))
}

// CachedMigrator is a [Migrator] whose template all packages and later runs share,
// for as long as the key and the files in fsys stay the same.
//
// Nothing else is compared, so together they must cover all that decides the result.
// If apply runs Go migrations or reads Go models, put their source files in fsys, as
// //go:embed *.go does, or put a version in the key and raise it with each change.
// Otherwise tests get the database of the old code.
func CachedMigrator(key string, fsys fs.FS, apply func(context.Context, *database.Handle) error) Schema {
	return wrap(migration.CachedMigrator(key, fsys, apply))
}

// Func runs apply on the empty database. Each call of Func makes a new schema
// with a template of its own, so keep the value in a package variable.
//
// The handle that apply gets is valid until it returns. Closing its DB is allowed.
func Func(apply func(context.Context, *database.Handle) error) Schema {
	return wrap(migration.Func(apply))
}

// Steps applies several schemas in order, each in a session of its own: for
// example extensions, then migrations, then seed rows. Its template is shared
// only as widely as that of every step could be. Schemas that start with the same
// steps share a template of those, so put what differs last.
func Steps(steps ...Schema) Schema {
	inner := make([]migration.Schema, len(steps))
	for i, step := range steps {
		inner[i] = migration.Of(step)
	}
	return wrap(migration.Steps(inner...))
}
