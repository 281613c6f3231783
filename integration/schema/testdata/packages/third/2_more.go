// Package third has a Go migration that the packages beside it lack.
package third

import "github.com/zukhruf-testing/zukhruf/integration/schema/testdata/packages/shared"

func init() { shared.Registered = "third" }
