package servicetest

import (
	"fmt"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// OperationTables returns two Markdown tables, of the routes that are served
// and of those that answer 501, so that a test can compare a service's docs
// with its routes.
func OperationTables(routes []service.Route) (served, refused string) {
	const columns = "| Operation | Route | Purpose |\n|---|---|---|\n"
	served, refused = columns, columns
	for _, route := range routes {
		row := fmt.Sprintf("| `%s` | `%s %s` | %s |\n", route.ID, route.Method, strings.ReplaceAll(route.Path, "...", ""), route.Summary)
		if route.Handler == nil {
			refused += row
		} else {
			served += row
		}
	}
	return served, refused
}
