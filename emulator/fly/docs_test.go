package fly_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

var update = flag.Bool("update", false, "rewrite the tables of operations in the docs")

func TestTheDocsListTheRouteTable(t *testing.T) {
	c := newClient(t)
	const page, from, to = "../../docs/fly-emulator.md", "<!-- go test ./emulator/fly -run Docs -update -->\n", "<!-- end -->\n"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), from)
	got, after, _ := strings.Cut(rest, to)
	served, refused := servicetest.OperationTables(c.server.Routes())
	want := "\n" + served + "\nThese answer 501:\n\n" + refused + "\n"
	if !*update {
		c.equal("the tables", got, want)
	} else if err := os.WriteFile(page, []byte(before+from+want+to+after), 0o644); err != nil {
		t.Fatal(err)
	}
}
