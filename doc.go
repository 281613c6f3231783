// Package zukhruf is a library of disposable fixtures for integration tests.
// One line gives a test a real container or a fresh, migrated database, and
// nothing outlives the run, however that ends.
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
// The fixtures are in packages of their own, so that a test links only what it
// uses:
//
//   - docker: containers, volumes, networks and directories
//   - postgres, mysql, mariadb, sqlserver, clickhouse, sqlite, duckdb, bigquery: databases
//   - schema and database: their migrations, and the handle that they return
//   - process: the test's own programs, with no engine
//   - httpserver, streams, proxy and async: in-process fixtures, and waiting
//   - emulator and emulator/fly: the Docker and Fly Machines APIs, with no engine
//
// None needs a TestMain. [Main] is for a fixture that a whole package shares.
package zukhruf
