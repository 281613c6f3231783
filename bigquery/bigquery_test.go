package bigquery_test

import (
	"crypto/rand"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	bq "cloud.google.com/go/bigquery"
	api "google.golang.org/api/bigquery/v2"

	"github.com/zukhruf-testing/zukhruf/bigquery"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestEachTestsDatasetIsDeletedWithItsContents(t *testing.T) {
	t.Parallel()
	service := new(double).start(t)
	outer := bigquery.New(t, service.options)
	t.Run("inner", func(t *testing.T) {
		inner := bigquery.New(t, service.options)
		expect.NoError(t, inner.Dataset.Table("orders").Create(t.Context(), nil))
		service.want(t, 0, outer, inner)
	})
	service.want(t, 1, outer)
	expect.NoError(t, outer.Cleanup(t.Context()), outer.Cleanup(t.Context()))
	service.want(t, 2)
}

func TestOnlyOurOwnOldAndEmptyDatasetsAreDeletedLater(t *testing.T) {
	t.Parallel()
	service := new(double).start(t)
	project := "swept-" + strings.ToLower(rand.Text()) // a process looks at each project once
	ours, old := map[string]string{bigquery.Label: "v1"}, time.Now().Add(-25*time.Hour).UnixMilli()
	var left []*bigquery.Handle
	for name, d := range map[string]*dataset{
		"zukhruf_testing_abandoned":  {Dataset: api.Dataset{Labels: ours, CreationTime: old}},
		"zukhruf_testing_not_empty":  {Dataset: api.Dataset{Labels: ours, CreationTime: old}, tables: 1},
		"zukhruf_testing_long_lived": {Dataset: api.Dataset{Labels: ours, CreationTime: old, DefaultTableExpirationMs: (48 * time.Hour).Milliseconds()}},
		"zukhruf_testing_recent":     {Dataset: api.Dataset{Labels: ours, CreationTime: time.Now().Add(-23 * time.Hour).UnixMilli()}},
		"zukhruf_testing_unlabelled": {Dataset: api.Dataset{CreationTime: old}},
		"orders":                     {Dataset: api.Dataset{Labels: ours, CreationTime: old}},
	} {
		d.DatasetReference = &api.DatasetReference{ProjectId: project, DatasetId: name}
		if service.datasets[project+":"+name] = d; name != "zukhruf_testing_abandoned" {
			left = append(left, &bigquery.Handle{Dataset: &bq.Dataset{ProjectID: project, DatasetID: name}})
		}
	}
	service.options.ProjectID = project
	service.want(t, 2, append(left, bigquery.New(t, service.options))...) // one delete is refused
}

func TestADatasetIsLabelledAndItsTablesExpire(t *testing.T) {
	t.Parallel()
	o := new(double).start(t).options
	o.Location, o.Labels = "EU", map[string]string{"team": "billing"}
	for given, expiry := range map[time.Duration]time.Duration{0: 24 * time.Hour, time.Hour: time.Hour} {
		o.TableExpiry = given
		got, err := bigquery.New(t, o).Dataset.Metadata(t.Context())
		expect.NoError(t, err)
		labels := map[string]string{"team": "billing", "zukhruf-testing": "v1"}
		if got.Location != "EU" || got.DefaultTableExpiration != expiry || !maps.Equal(got.Labels, labels) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestTheCallersClientServesAnotherProjectAndQueriesDefaultToTheDataset(t *testing.T) {
	t.Parallel()
	service := new(double).start(t)
	client, err := bq.NewClient(t.Context(), "billing", service.options.ClientOptions...)
	expect.NoError(t, err)
	h := bigquery.New(t, bigquery.Options{Client: client, ProjectID: "data", Location: "EU"})
	_, err = h.Query("SELECT * FROM orders").Read(t.Context())
	expect.NoError(t, err)
	service.want(t, 0, h)
	if q := service.query; q.DefaultDataset.ProjectId != "data" || q.DefaultDataset.DatasetId != h.Dataset.DatasetID || q.Location != "EU" {
		t.Errorf("the query was %+v in %+v", q, q.DefaultDataset)
	}
	if client.Location != "" {
		t.Error("the caller's client was changed")
	}
}

func TestAFailedCreateDeletesNothing(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusForbidden, http.StatusConflict, http.StatusServiceUnavailable} {
		service := (&double{refuseCreate: status}).start(t)
		log := spytest.Fails(t, func(t testing.TB) { bigquery.New(t, service.options) }, "creating the BigQuery dataset shop:zukhruf_testing_", http.StatusText(status))
		if service.want(t, 0); strings.Contains(log, "cleaning up") {
			t.Error(log)
		}
	}
}

func TestACreateWhoseReplyIsLostLeaksNothing(t *testing.T) {
	t.Parallel()
	service := (&double{loseCreateReply: true}).start(t)
	spytest.Fails(t, func(t testing.TB) { bigquery.New(t, service.options) }, "creating the BigQuery dataset")
	service.want(t, 1)
}

func TestAFailedDeleteIsReportedOnce(t *testing.T) {
	t.Parallel()
	service := (&double{refuseDelete: http.StatusForbidden}).start(t)
	log := spytest.Fails(t, func(t testing.TB) { bigquery.New(t, service.options) }, "cleaning up the BigQuery dataset shop:zukhruf_testing_")
	if strings.Count(log, "Forbidden") != 1 {
		t.Error(log)
	}
}

func TestADatasetThatTheTestDeletedIsNoFailure(t *testing.T) {
	t.Parallel()
	h := bigquery.New(t, new(double).start(t).options)
	expect.NoError(t, h.Dataset.Delete(t.Context()), h.Cleanup(t.Context()))
}

func TestAFailedTestsDatasetIsKeptOnRequest(t *testing.T) {
	t.Setenv("ZUKHRUF_TESTING_KEEP", "failed")
	service := new(double).start(t)
	var h *bigquery.Handle
	spytest.Fails(t, func(t testing.TB) {
		h = bigquery.New(t, service.options)
		t.Fail()
	}, "bq rm -r -d shop:zukhruf_testing_")
	service.want(t, 0, h)
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	service := new(double).start(t)
	client := bigquery.New(t, service.options).Client
	for says, spoil := range map[string]func(*bigquery.Options){
		"Options.ProjectID":     func(o *bigquery.Options) { o.ProjectID = "" },
		"Options.ClientOptions": func(o *bigquery.Options) { o.Client = client },
		"Options.TableExpiry":   func(o *bigquery.Options) { o.TableExpiry = time.Minute },
		"is reserved":           func(o *bigquery.Options) { o.Labels = map[string]string{bigquery.Label: "mine"} },
	} {
		o := service.options
		spoil(&o)
		spytest.Fails(t, func(t testing.TB) { bigquery.New(t, o) }, says)
	}
}
