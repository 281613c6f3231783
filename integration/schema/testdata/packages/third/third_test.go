package third

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/integration/schema/testdata/packages/shared"
)

func TestReport(t *testing.T) { shared.ReportOne(t, "function", "third", shared.Function) }
