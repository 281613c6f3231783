package emulator_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

var update = flag.Bool("update", false, "rewrite the table of operations in the docs")

func TestTheDocsListTheRouteTable(t *testing.T) {
	t.Parallel()
	const page = "../../docs/docker-emulator-operations.md"
	served, refused := servicetest.OperationTables(start(t, emulator.Options{}).Routes())
	want := "# Operations of the Docker emulator\n\n" +
		"Every operation of Engine API 1.52, under the name that faults, the journal and metrics use. " +
		"[The guide](docker-emulator.md) lists the options that are not modelled.\n" +
		"This page is generated from the route table by `go test ./integration/emulator -run Docs -update`.\n\n" +
		"## Served\n\n" + served + "\n## Answered with 501\n\n" + refused
	if *update {
		expect.NoError(t, os.WriteFile(page, []byte(want), 0o644))
	}
	got, err := os.ReadFile(page)
	expect.NoError(t, err)
	equal(t, strings.ReplaceAll(string(got), "\r\n", "\n"), want)
}
