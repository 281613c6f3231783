package emulator_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
)

var update = flag.Bool("update", false, "rewrite the table of operations in the docs")

func TestTheDocsListTheRouteTable(t *testing.T) {
	t.Parallel()
	const page, columns = "../docs/docker-emulator-operations.md", "| Operation | Route | Purpose |\n|---|---|---|\n"
	var served, refused strings.Builder
	for _, route := range start(t, emulator.Options{}).Routes() {
		table := &served
		if route.Handler == nil {
			table = &refused
		}
		fmt.Fprintf(table, "| `%s` | `%s %s` | %s |\n", route.ID, route.Method, strings.ReplaceAll(route.Path, "...", ""), route.Summary)
	}
	want := "# Operations of the Docker emulator\n\n" +
		"Every operation of Engine API 1.52, under the name that faults, the journal and metrics use. " +
		"[The guide](docker-emulator.md) lists the options that are not modelled.\n" +
		"This page is generated from the route table by `go test ./emulator -run Docs -update`.\n\n" +
		"## Served\n\n" + columns + served.String() + "\n## Answered with 501\n\n" + columns + refused.String()
	if *update {
		check(t, os.WriteFile(page, []byte(want), 0o644))
	}
	got, err := os.ReadFile(page)
	check(t, err)
	equal(t, strings.ReplaceAll(string(got), "\r\n", "\n"), want)
}
