//go:build engine

package mysqlbench_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// password is for the servers that are given one.
const password = "benchmark"

// inARow is how many tests one operation runs, so that it pays for the work behind them.
const inARow = 100

func BenchmarkMySQL(b *testing.B) {
	shared(b, func(b *testing.B, s schema.Schema) *database.Handle {
		return mysql.New(b, mysql.Options{Schema: s})
	})
}

func BenchmarkMariaDB(b *testing.B) {
	shared(b, func(b *testing.B, s schema.Schema) *database.Handle {
		return mariadb.New(b, mariadb.Options{Schema: s})
	})
}

// BenchmarkGivenPassword measures the slower reset that a password of the
// user's, or an existing server, calls for.
func BenchmarkGivenPassword(b *testing.B) {
	b.Run("MySQL", func(b *testing.B) {
		shared(b, func(b *testing.B, s schema.Schema) *database.Handle {
			return mysql.New(b, mysql.Options{Schema: s, Password: password})
		})
	})
	b.Run("MariaDB", func(b *testing.B) {
		shared(b, func(b *testing.B, s schema.Schema) *database.Handle {
			return mariadb.New(b, mariadb.Options{Schema: s, Password: password})
		})
	})
}

// shared compares New with creating and migrating a database on the same server.
func shared(b *testing.B, acquire func(*testing.B, schema.Schema) *database.Handle) {
	// A schema's code is told the server's random password, which lets the peer in.
	var password string
	expect.NoError(b, acquire(b, schema.Func(func(_ context.Context, h *database.Handle) error {
		password = h.Password
		return nil
	})).Cleanup(b.Context()))
	eachWorkload(b, func(b *testing.B, w workload.Workload) {
		script := w.Script()
		migrations := schema.SQL(script)
		first := acquire(b, migrations) // boots the server and makes the template
		server := fmt.Sprintf("root:%s@tcp(%s:%d)/", password, first.Host, first.Port)
		admin, err := sql.Open("mysql", server)
		expect.NoError(b, errors.Join(err, first.Cleanup(b.Context())))
		defer admin.Close()

		peer := measure(b, "migrate", max(1, inARow/w.Tables), 0, func(b *testing.B) error {
			name := "peer" + rand.Text()
			if _, err := admin.ExecContext(b.Context(), "CREATE DATABASE "+name); err != nil {
				return err
			}
			err := migrateAndTest(b.Context(), server+name, w, script)
			_, dropErr := admin.ExecContext(b.Context(), "DROP DATABASE "+name)
			return errors.Join(err, dropErr)
		})
		measure(b, "zukhruf", inARow, peer, func(b *testing.B) error { return test(b, w, acquire(b, migrations)) })
	})
}

// BenchmarkDedicatedMySQL compares Start with a container for each test. The
// peer waits for the log line that testcontainers' MySQL module waits for, less
// the vendor's name, and is spared its graceful stop.
func BenchmarkDedicatedMySQL(b *testing.B) {
	b.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
	eachWorkload(b, func(b *testing.B, w workload.Workload) {
		script := w.Script()
		options := mysql.Options{Schema: schema.SQL(script)}
		expect.NoError(b, mysql.Start(b, options).Cleanup(b.Context())) // fills the cache

		peer := measure(b, "testcontainers", 1, 0, func(b *testing.B) (err error) {
			container, err := testcontainers.Run(b.Context(), "mysql:lts",
				testcontainers.WithEnv(map[string]string{"MYSQL_ROOT_PASSWORD": password, "MYSQL_DATABASE": "test"}),
				testcontainers.WithExposedPorts("3306/tcp"),
				testcontainers.WithWaitStrategy(wait.ForLog("port: 3306 ")))
			defer func() {
				err = errors.Join(err, testcontainers.TerminateContainer(container, testcontainers.StopTimeout(0)))
			}()
			if err != nil {
				return err
			}
			addr, err := container.PortEndpoint(b.Context(), "3306/tcp", "")
			if err != nil {
				return err
			}
			return migrateAndTest(b.Context(), fmt.Sprintf("root:%s@tcp(%s)/test", password, addr), w, script)
		})
		measure(b, "zukhruf", 1, peer, func(b *testing.B) error { return test(b, w, mysql.Start(b, options)) })
	})
}

func eachWorkload(b *testing.B, run func(*testing.B, workload.Workload)) {
	for _, tables := range []int{5, 40, 200} {
		for _, rows := range []int{0, 100} {
			b.Run(fmt.Sprintf("tables=%d,rows=%d", tables, rows), func(b *testing.B) {
				run(b, workload.Workload{Syntax: sqlscript.MySQL, Tables: tables, Rows: rows})
			})
		}
	}
}

// measure runs test count times in each operation, and returns the time of one.
func measure(b *testing.B, name string, count int, peer time.Duration, test func(*testing.B) error) (each time.Duration) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			for range count {
				expect.NoError(b, test(b))
			}
		}
		each = b.Elapsed() / time.Duration(b.N*count)
		b.ReportMetric(float64(each), "ns/op")
		if peer > 0 {
			b.ReportMetric(float64(peer)/float64(each), "x-peer")
		}
	})
	return each
}

func test(b *testing.B, w workload.Workload, h *database.Handle) error {
	return errors.Join(w.Test(b.Context(), h.DB), h.Cleanup(b.Context()))
}

// migrateAndTest sends the migrations in one round trip, which no tool betters.
func migrateAndTest(ctx context.Context, dsn string, w workload.Workload, script string) error {
	db, err := sql.Open("mysql", dsn+"?multiStatements=true")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, script); err != nil {
		return err
	}
	return w.Test(ctx, db)
}
