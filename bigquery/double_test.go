package bigquery_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	api "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"

	"github.com/zukhruf-testing/zukhruf/bigquery"
	"github.com/zukhruf-testing/zukhruf/httpserver"
)

// double speaks the little of BigQuery's REST API that these tests use.
type double struct {
	// Set before the first request.
	refuseCreate, refuseDelete int  // a status
	loseCreateReply            bool // after making the dataset

	options bigquery.Options // they reach this double, with no credentials

	mu       sync.Mutex
	datasets map[string]*dataset // by project:id
	deletes  int
	query    api.QueryRequest // the latest
}

type dataset struct {
	api.Dataset
	tables int
}

func (d *double) start(t testing.TB) *double {
	d.datasets = map[string]*dataset{}
	mux := http.NewServeMux()
	// A route returns its answer, or a status.
	route := func(pattern string, answer func(r *http.Request, found *dataset) (any, int)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if r.Header.Get("Authorization") != "" {
				t.Error("the client sent credentials")
			}
			var body any
			status := http.StatusNotFound
			if found := d.datasets[key(r)]; found != nil || r.PathValue("dataset") == "" {
				body, status = answer(r, found)
			}
			if status >= 400 {
				body = map[string]any{"error": map[string]any{"code": status, "message": http.StatusText(status)}}
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	route("POST /projects/{project}/datasets", d.create)
	route("GET /projects/{project}/datasets", func(*http.Request, *dataset) (any, int) {
		var list api.DatasetList // it ignores the filter, which the fixture must not rely on
		for _, found := range d.datasets {
			list.Datasets = append(list.Datasets, &api.DatasetListDatasets{DatasetReference: found.DatasetReference})
		}
		return &list, http.StatusOK
	})
	route("GET /projects/{project}/datasets/{dataset}", func(_ *http.Request, found *dataset) (any, int) {
		return &found.Dataset, http.StatusOK
	})
	route("DELETE /projects/{project}/datasets/{dataset}", d.delete)
	route("POST /projects/{project}/datasets/{dataset}/tables", func(_ *http.Request, found *dataset) (any, int) {
		found.tables++
		return api.Table{}, http.StatusOK
	})
	route("POST /projects/{project}/queries", func(r *http.Request, _ *dataset) (any, int) {
		decode(r, &d.query)
		return &api.QueryResponse{JobComplete: true, Schema: &api.TableSchema{}}, http.StatusOK
	})
	d.options = bigquery.Options{ProjectID: "shop", ClientOptions: []option.ClientOption{
		option.WithEndpoint(httpserver.Start(t, mux).Origin), option.WithoutAuthentication(),
	}}
	return d
}

func key(r *http.Request) string { return r.PathValue("project") + ":" + r.PathValue("dataset") }

func decode[T any](r *http.Request, into *T) {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		panic(fmt.Sprint("the client sent bad JSON: ", err))
	}
}

func (d *double) create(r *http.Request, _ *dataset) (any, int) {
	if d.refuseCreate != 0 {
		return nil, d.refuseCreate
	}
	made := &dataset{}
	decode(r, &made.Dataset)
	made.CreationTime, made.DatasetReference.ProjectId = time.Now().UnixMilli(), r.PathValue("project")
	d.datasets[key(r)+made.DatasetReference.DatasetId] = made
	if d.loseCreateReply {
		panic(http.ErrAbortHandler)
	}
	return &made.Dataset, http.StatusOK
}

func (d *double) delete(r *http.Request, found *dataset) (any, int) {
	d.deletes++
	switch {
	case d.refuseDelete != 0:
		return nil, d.refuseDelete
	case found.tables > 0 && r.FormValue("deleteContents") != "true":
		return nil, http.StatusBadRequest
	}
	delete(d.datasets, key(r))
	return nil, http.StatusNoContent
}

// want checks the datasets that exist, and how many deletes reached one.
func (d *double) want(t *testing.T, deletes int, handles ...*bigquery.Handle) {
	t.Helper()
	var want []string
	for _, h := range handles {
		want = append(want, h.Dataset.ProjectID+":"+h.Dataset.DatasetID)
	}
	slices.Sort(want)
	d.mu.Lock()
	defer d.mu.Unlock()
	if got := slices.Sorted(maps.Keys(d.datasets)); !slices.Equal(got, want) || d.deletes != deletes {
		t.Errorf("the datasets are %q after %d deletes, want %q after %d", got, d.deletes, want, deletes)
	}
}
