package report_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/bigquery"
	"github.com/zukhruf-testing/zukhruf/httpserver"
	"google.golang.org/api/option"
)

func TestTheDatasetEndsWithItsTest(t *testing.T) {
	deleted := make(chan string, 1)
	service := httpserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			deleted <- r.URL.Path
		}
		io.WriteString(w, "{}")
	}))
	var dataset string
	t.Run("report", func(t *testing.T) {
		dataset = bigquery.New(t, bigquery.Options{
			ProjectID:     "shop",
			ClientOptions: []option.ClientOption{option.WithEndpoint(service.Origin), option.WithHTTPClient(service.Client)},
		}).Dataset.DatasetID
	})
	select {
	case path := <-deleted:
		if !strings.HasSuffix(path, "/datasets/"+dataset) {
			t.Errorf("deleted %s; want the dataset %s", path, dataset)
		}
	default:
		t.Error("nothing was deleted")
	}
}
