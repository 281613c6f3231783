package sqldb

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/choices"
	"github.com/zukhruf-testing/zukhruf/internal/db/existing"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// needOwnServer returns those of the options that are set and that no existing server can
// honour, as text for a message. Of the others, Image and Settings can be checked, and the
// rest describe only a container.
func needOwnServer(o Options) string {
	var given []string
	for _, option := range serverOptions(o) {
		if slices.Contains([]string{"Engine", "User", "Password", "Database", "Env"}, option.name) {
			given = append(given, "Options."+option.name)
		}
	}
	return strings.Join(given, " and ")
}

// existingURL returns the URL of the existing server to use, or "".
func (d *Dialect) existingURL(o Options) (string, error) {
	switch given := needOwnServer(o); {
	case given != "" && o.URL != "":
		return "", fmt.Errorf("Options.URL names an existing server, which %s cannot configure", given)
	case given != "" || o.URL != "":
		return o.URL, nil
	}
	return os.Getenv(existing.Variable(d.Name)), nil
}

// existingLogin returns the login of the existing server at url, and the driver that it accepts.
// It also returns the URL's parameters, rendered with an empty login.
func (d *Dialect) existingLogin(ctx context.Context, url string) (_ database.Login, _ Driver, parameters string, _ error) {
	login, driver, err := d.ParseURL(url)
	if err != nil {
		return login, driver, "", fmt.Errorf("the existing server's URL: %w", err)
	}
	parameters, _ = driver.Render(database.Login{})
	if driver.TLS != nil {
		driver, _ = d.acceptedDriver(ctx, driver, login) // the caller's own login reports any failure
	}
	return login, driver, parameters, nil
}

// existingSource returns the source of the existing server at url.
func (d *Dialect) existingSource(url string) lease.Source {
	return lease.Source{Key: d.Name + " " + url, Find: func(ctx context.Context, _ error) (lease.Server, error) {
		login, driver, parameters, err := d.existingLogin(ctx, url)
		if err != nil {
			return lease.Server{}, err
		}
		s := &sqlServer{
			dialect: d, driver: driver, runID: runWithoutEngine, givenPassword: true,
			admin: database.Handle{Host: login.Host, Port: login.Port, User: login.User, Password: login.Password, Name: login.Name},
		}
		found := s.describe(server.Existing{}, existingBudget)
		// A URL parameter such as search_path changes what a schema makes, so it is
		// part of the variant. Raise the leading number whenever this library changes
		// how it applies or stores a schema.
		found.Variant = fmt.Sprintf("/2/%.6x", sha256.Sum256([]byte(parameters)))
		return found, nil
	}}
}

// ServeCommand lets zukhruf ps and prune reach the dialect's existing server. Call it from
// an init function.
func (d *Dialect) ServeCommand() {
	existing.Serve(d.Name, func(ctx context.Context, url string, drop []inventory.Database) ([]inventory.Database, error) {
		return lease.Prune(ctx, d.existingSource(url), drop)
	})
}

// explainNoEngine adds the ways to run a database to an error that says that there is no
// engine. dedicated says that the error is Start's.
func (d *Dialect) explainNoEngine(ctx context.Context, err error, o Options, dedicated bool) error {
	if !errors.Is(err, engine.ErrRequired) || ctx.Err() != nil {
		return err
	}
	ways := choices.Of(ctx, d.Name, o.Image, func() error {
		if dedicated {
			return errors.New("it is for New, and Start always starts a server")
		}
		return fmt.Errorf("it does not apply, because this test needs a server with its own %s", needOwnServer(o))
	})
	return fmt.Errorf("%w\nThe ways to run %s, and whether each works here:\n%s%s", err, d.Name, ways, engine.SkipAdvice)
}
