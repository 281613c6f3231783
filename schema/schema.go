// Package schema says what a test's database starts with: its migrations and
// seed rows.
//
// A schema is applied once per server, into a template from which each test's
// database is made. [SQL] and [Files] are identified by their content, so all
// packages and later runs share their template. Code cannot be hashed, so the
// template of a [Migrator] lasts for one go test command and that of a [Func] for
// one process. That of a [CachedMigrator] lasts until its key or its files change.
//
// A template is made from that of the schema's longest prefix that has one. So a new
// seed, or a file added to a folder, does not run the earlier migrations again.
//
// The constructors read nothing and cannot fail. Errors surface in the
// acquisition that first uses the schema.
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
// Within one run, Migrators with the same key and the same files in fsys share
// a template, and only one of their apply functions is called. So the key, which
// is required, must name whatever else decides the result: the tool and its
// options. fsys must have every file that apply reads, and may be nil if it reads none.
//
// The packages of one go test command share the template too, if the schema is a
// variable of a package that their tests import. The next command applies it again.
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
