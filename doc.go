// Package zukhruf is a library of disposable fixtures for integration tests.
// One line gives a test a real container, or its own migrated database. Everything
// that a test made is removed, even if the test process is killed.
//
//	var migrations = schema.Files(os.DirFS("migrations"))
//
//	func TestCheckout(t *testing.T) {
//		t.Parallel()
//		db := postgres.New(t, postgres.Options{Schema: migrations})
//		store := orders.NewStore(db.DB)
//		...
//	}
//
// Each kind of fixture has its own package, so that a test links only what it uses:
//
//   - postgres, mysql, mariadb, sqlserver, clickhouse, sqlite, duckdb, bigquery: databases
//   - schema and database: their migrations, and the handle that they return
//   - redis, nats, mongodb, rabbitmq, s3: other servers
//   - docker and compose: containers, volumes, networks, images and Compose stacks
//   - process: your own programs, with no Docker
//   - httpserver, streams, proxy and async: in-process fixtures, and waiting
//   - emulator and emulator/fly: emulated Docker and Fly Machines APIs
//
// None of them needs a TestMain. Use [Main] for a fixture that all of a package's
// tests share.
package zukhruf
