//go:build bigquery

package bigquery_test

import (
	"errors"
	"net/http"
	"os"
	"testing"
	"time"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/zukhruf-testing/zukhruf/bigquery"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// realService takes an explicit token, so that no test looks for default
// credentials.
func realService(t *testing.T) bigquery.Options {
	required := func(name string) string {
		value := os.Getenv("ZUKHRUF_TESTING_BIGQUERY_" + name)
		if value == "" {
			t.Fatalf("the bigquery build tag needs ZUKHRUF_TESTING_BIGQUERY_%s", name)
		}
		return value
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	t.Cleanup(transport.CloseIdleConnections)
	return bigquery.Options{
		ProjectID:     required("PROJECT_ID"),
		Location:      os.Getenv("ZUKHRUF_TESTING_BIGQUERY_LOCATION"),
		ClientOptions: []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: bearer{required("TOKEN"), transport}})},
	}
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}

func wantNotFound(t *testing.T, err error) {
	t.Helper()
	if answer, ok := errors.AsType[*googleapi.Error](err); !ok || answer.Code != http.StatusNotFound {
		t.Errorf("got %v, want not found", err)
	}
}

func TestTheRealServiceIsolatesExpiresAndDeletes(t *testing.T) {
	t.Parallel()
	o := realService(t)
	h, other := bigquery.New(t, o), bigquery.New(t, o)
	_, err := h.Query("CREATE TABLE orders AS SELECT 42 AS total").Read(t.Context())
	expect.NoError(t, err)
	expect.NoError(t, h.Dataset.Table("totals").Create(t.Context(), &bq.TableMetadata{
		ViewQuery: "SELECT total FROM " + h.Dataset.DatasetID + ".orders",
	}))

	rows, err := h.Query("SELECT total FROM totals").Read(t.Context())
	expect.NoError(t, err)
	var row struct{ Total int }
	if expect.NoError(t, rows.Next(&row)); row.Total != 42 {
		t.Errorf("got %+v", row)
	}
	table, err := h.Dataset.Table("orders").Metadata(t.Context())
	expect.NoError(t, err)
	if left := time.Until(table.ExpirationTime); left < 23*time.Hour || left > 25*time.Hour {
		t.Errorf("the table expires in %v", left)
	}
	_, err = other.Dataset.Table("orders").Metadata(t.Context())
	wantNotFound(t, err)

	expect.NoError(t, h.Cleanup(t.Context()))
	_, err = h.Dataset.Metadata(t.Context())
	wantNotFound(t, err)
}
