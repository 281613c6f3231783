package bigquery

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"
)

var sweptProjects sync.Map

// deleteAbandoned deletes the datasets that killed tests have left in a project. It does so
// once in a process. It takes only datasets that have our name and label, and are over a day
// old. The service refuses to delete one that still has a table.
func deleteAbandoned(ctx context.Context, client *bigquery.Client, project string) error {
	if _, done := sweptProjects.LoadOrStore(project, true); done {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	datasets := client.Datasets(ctx)
	datasets.ProjectID, datasets.Filter = project, "labels."+Label+":"+labelVersion
	for {
		d, err := datasets.Next()
		if errors.Is(err, iterator.Done) {
			return nil
		} else if err != nil {
			return err
		}
		if !strings.HasPrefix(d.DatasetID, namePrefix) {
			continue
		}
		// Either call may fail because another process was first, or because the dataset is not ours to delete.
		if found, err := d.Metadata(ctx); err == nil && found.Labels[Label] == labelVersion &&
			time.Since(found.CreationTime) > max(found.DefaultTableExpiration, defaultExpiry) {
			_ = d.Delete(ctx)
		}
	}
}
