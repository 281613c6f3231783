package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/db/existing"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// existingEntry is a server that a URL variable names. The URL has a password, and is not shown.
type existingEntry struct {
	Variable  string          `json:"variable"`
	Databases []databaseEntry `json:"databases"`
}

// withExisting calls use with a dialect's existing server, and the databases that tests have made there.
func withExisting(ctx context.Context, dialect string, use func(*existing.Server, []inventory.Database) error) error {
	server, err := existing.Open(ctx, dialect)
	if err != nil {
		return err
	}
	defer server.Close()
	databases, err := server.Databases(ctx)
	if err != nil {
		return err
	}
	return use(server, databases)
}

// eachExisting is withExisting for each variable that is set.
func eachExisting(ctx context.Context, use func(variable string, _ *existing.Server, _ []inventory.Database) error) (err error) {
	for _, dialect := range slices.Concat(existing.Dialects, existing.Services) {
		variable := existing.Variable(dialect)
		if os.Getenv(variable) == "" {
			continue
		}
		if failed := withExisting(ctx, dialect, func(server *existing.Server, databases []inventory.Database) error {
			return use(variable, server, databases)
		}); failed != nil {
			err = errors.Join(err, fmt.Errorf("the server in %s: %w", variable, failed))
		}
	}
	return err
}

func (s *survey) addExisting(ctx context.Context) error {
	return eachExisting(ctx, func(variable string, _ *existing.Server, databases []inventory.Database) error {
		entry := existingEntry{variable, []databaseEntry{}}
		for _, d := range databases {
			entry.Databases = append(entry.Databases, databaseEntry{d.Name, d.State, d.Run, d.Bytes})
		}
		s.Existing = append(s.Existing, entry)
		return nil
	})
}

// pruneExisting drops what dead processes left on the existing servers, and kept databases.
// With -servers, it also drops the templates and spares that no test is using.
func (p *pruner) pruneExisting(ctx context.Context) error {
	return eachExisting(ctx, func(variable string, server *existing.Server, databases []inventory.Database) (err error) {
		drop := slices.DeleteFunc(slices.Clone(databases), func(d inventory.Database) bool {
			return d.InUse || d.State == inventory.Template || d.State == inventory.Spare
		})
		if p.servers {
			for _, d := range inventory.Excess(databases, 0, func(inventory.Database) bool { return true }) {
				if !slices.Contains(drop, d) {
					drop = append(drop, d)
				}
			}
		}
		if len(drop) > 0 && !p.dryRun {
			if databases, err = server.Prune(ctx, drop); err != nil {
				return err
			}
		}
		for _, d := range drop {
			err = errors.Join(err, p.remove(fmt.Sprintf("%s %s %s on the server in %s", d.State.Adjective(), kindOfDatabase(d.Name), d.Name, variable), func() error {
				if slices.ContainsFunc(databases, func(left inventory.Database) bool { return left.Name == d.Name }) {
					return errInUse
				}
				return nil
			}))
		}
		return err
	})
}
