// Package bigquery gives each test a dataset of its own in a Google Cloud
// project, and deletes it with its tables and views when the test ends.
//
// If a test is killed, its dataset's tables expire. A later test process then finds the
// empty dataset by the label [Label], and deletes it.
package bigquery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
)

// Label is the key of a label that every dataset made here has. Its value is
// the version of the datasets' names and labels, now "v1".
const Label = "zukhruf-testing"

const (
	namePrefix    = "zukhruf_testing_"
	labelVersion  = "v1"
	defaultExpiry = 24 * time.Hour
	minExpiry     = time.Hour // the service's own limit
	lookupTimeout = 10 * time.Second
)

// Options says where a dataset is made. Client or ProjectID is required.
type Options struct {
	// Client is used as it is, and is not closed.
	Client *bigquery.Client
	// ProjectID is the dataset's project. The default is Client's.
	ProjectID string
	// ClientOptions configure the client that is made when Client is nil. Unless
	// they say otherwise, it uses Application Default Credentials.
	ClientOptions []option.ClientOption
	// Location defaults to Client's, and then to the service's choice.
	Location string
	// Labels are added to the dataset.
	Labels map[string]string
	// TableExpiry is how long a table or view lives if the dataset is never
	// deleted. It is at least an hour, and a day by default.
	TableExpiry time.Duration
}

func (o Options) validate() error {
	_, relabelled := o.Labels[Label]
	switch {
	case o.Client == nil && o.ProjectID == "":
		return errors.New("set Options.Client or Options.ProjectID")
	case o.Client != nil && len(o.ClientOptions) > 0:
		return errors.New("Options.ClientOptions would be ignored beside Options.Client: set only one")
	case o.TableExpiry != 0 && o.TableExpiry < minExpiry:
		return fmt.Errorf("Options.TableExpiry is %v, and BigQuery takes no less than %v", o.TableExpiry, minExpiry)
	case relabelled:
		return fmt.Errorf("Options.Labels: the key %q is reserved", Label)
	}
	return nil
}

// Handle is one test's dataset. Any goroutine may call its methods.
type Handle struct {
	Client  *bigquery.Client
	Dataset *bigquery.Dataset // with its ProjectID and DatasetID

	location string
	cleanup  func(context.Context) error
	deleted  atomic.Bool
}

// New creates an empty dataset with a random name.
func New(t testing.TB, o Options) *Handle {
	t.Helper()
	if err := o.validate(); err != nil {
		t.Fatalf("bigquery: %v", err)
	}
	client := o.Client
	if client == nil {
		// The client refreshes its credentials on this context, during cleanup too.
		var err error
		if client, err = bigquery.NewClient(context.Background(), o.ProjectID, o.ClientOptions...); err != nil {
			t.Fatal(err)
		}
		client.Location = o.Location
		acquire.Cleanup(t, "the BigQuery client", func(context.Context) error { return client.Close() })
	}
	project := client.Project() // it has resolved bigquery.DetectProjectID
	if o.Client != nil {
		project = cmp.Or(o.ProjectID, project)
	}
	h := &Handle{
		Client:   client,
		Dataset:  client.DatasetInProject(project, namePrefix+strings.ToLower(rand.Text())),
		location: cmp.Or(o.Location, client.Location),
	}
	h.cleanup = fixture.Once(h.delete)
	what := "the BigQuery dataset " + project + ":" + h.Dataset.DatasetID

	keepRequested := acquire.KeepRequested(t)
	ctx, cancel := acquire.Context(t)
	defer cancel()
	if err := h.Dataset.Create(ctx, o.metadata()); err != nil {
		if status := statusOf(err); status < 400 || status >= 500 {
			// Only a 4xx answer proves that the dataset was not created.
			acquire.Cleanup(t, what, h.deleteIfMade)
		}
		t.Fatalf("creating %s: %v", what, errors.Join(err, context.Cause(ctx)))
	}
	kept := fmt.Sprintf("kept %s; remove it with: bq rm -r -d %s:%s", what, project, h.Dataset.DatasetID)
	stopWatch := func() {}
	if keepRequested {
		// A crash leaves the dataset anyway, so if this fails only the message is
		// lost.
		stopWatch, _ = crash.Watch(t.Name(), crash.Message(kept))
	}
	acquire.Cleanup(t, what, func(ctx context.Context) error {
		stopWatch()
		if !h.deleted.Load() && acquire.Keep(t) {
			t.Log(kept)
			return nil
		}
		return h.Cleanup(ctx)
	})
	if err := deleteAbandoned(ctx, client, project); err != nil {
		t.Logf("warning: looking for the datasets of killed tests: %v", err)
	}
	return h
}

func (o Options) metadata() *bigquery.DatasetMetadata {
	labels := map[string]string{Label: labelVersion}
	maps.Copy(labels, o.Labels)
	return &bigquery.DatasetMetadata{Location: o.Location, Labels: labels, DefaultTableExpiration: cmp.Or(o.TableExpiry, defaultExpiry)}
}

// Query returns a query in which a bare table name means a table of this dataset.
func (h *Handle) Query(sql string) *bigquery.Query {
	q := h.Client.Query(sql)
	q.DefaultProjectID, q.DefaultDatasetID, q.Location = h.Dataset.ProjectID, h.Dataset.DatasetID, h.location
	return q
}

// Cleanup deletes the dataset with its tables and views, and may be repeated.
func (h *Handle) Cleanup(ctx context.Context) error { return h.cleanup(ctx) }

func (h *Handle) delete(ctx context.Context) error {
	if err := h.Dataset.DeleteWithContents(ctx); err != nil && statusOf(err) != http.StatusNotFound {
		return err
	}
	h.deleted.Store(true)
	return nil
}

// deleteIfMade cleans up after a create request whose answer was lost.
func (h *Handle) deleteIfMade(ctx context.Context) error {
	// Without a timeout, the client would keep retrying a service that cannot be
	// reached.
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := h.Dataset.Metadata(ctx)
	switch {
	case statusOf(err) == http.StatusNotFound:
		return nil
	case err != nil:
		return fmt.Errorf("it may have been created: %w", err)
	case found.Labels[Label] != labelVersion:
		return nil
	}
	return h.delete(ctx)
}

// statusOf returns the HTTP status of the service's answer, or 0 if there was none.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return answer.Code
	}
	return 0
}
