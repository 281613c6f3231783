package bigquery_test

import (
	"fmt"
	"testing"

	bq "cloud.google.com/go/bigquery"

	"github.com/zukhruf-testing/zukhruf/bigquery"
	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
)

func ExampleNew() {
	exampletest.Run(func(t testing.TB) {
		// Here the options lead to a stand-in on loopback. Yours carry credentials.
		clientOptions := new(double).start(t).options.ClientOptions

		h := bigquery.New(t, bigquery.Options{ProjectID: "shop", ClientOptions: clientOptions})
		err := h.Dataset.Table("orders").Create(t.Context(), &bq.TableMetadata{
			Schema: bq.Schema{{Name: "total", Type: bq.NumericFieldType}},
		})
		fmt.Println(h.Dataset.ProjectID, err)
	})
	// Output: shop <nil>
}
