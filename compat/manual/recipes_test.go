//go:build engine

package manual

import (
	"regexp"
	"testing"

	// Only the recipes use testify, and go mod tidy does not read them.
	_ "github.com/stretchr/testify/suite"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTheRecipesPass(t *testing.T) {
	t.Parallel()
	source := goFiles(root + "/docs/recipes.md")[0]
	output := goWithFiles(t, map[string]string{"testdata/shop/recipes_test.go": source}, "test", "-count=1", "-v", "-vet=off", "./testdata/shop")
	tests := regexp.MustCompile(`(?m)^func (Test\w+)`).FindAllStringSubmatch(source, -1)
	if len(tests) < 8 {
		t.Errorf("only %d recipes were found", len(tests))
	}
	for _, test := range tests {
		expect.Contains(t, output, "--- PASS: "+test[1]+" ")
	}
}
