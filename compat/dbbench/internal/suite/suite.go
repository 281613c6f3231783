// Package suite is one package of the suite that BenchmarkSuite runs. Each folder
// below makes it a test binary that links one library, as that library's users
// would: testcontainers-go reads every process on the machine as it initialises.
package suite

import (
	"database/sql"
	"encoding/json"
	"os"
	"strconv"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
)

// Variable holds, as JSON, what the benchmark has to tell a package.
const Variable = "DBBENCH_SUITE"

// TestsVariable holds the number of tests in a package.
const TestsVariable = "DBBENCH_TESTS"

// Workload is the suite's schema and test.
var Workload = workload.Workload{Syntax: sqlscript.Postgres, Tables: 60, Rows: 20}

// Container is what the package that starts its own server is told.
type Container struct {
	Image  string
	Labels map[string]string
}

// Given returns the value of [Variable].
func Given[T any](t *testing.T) (given T) {
	t.Helper()
	Check(t, json.Unmarshal([]byte(os.Getenv(Variable)), &given))
	return given
}

// Run runs the package's tests, each on a database from fresh.
func Run(t *testing.T, fresh func(*testing.T) *sql.DB) {
	tests, err := strconv.Atoi(os.Getenv(TestsVariable))
	Check(t, err)
	for i := range tests {
		t.Run(strconv.Itoa(i), func(t *testing.T) { Check(t, Workload.Test(t.Context(), fresh(t))) })
	}
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
