package lease

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// attempts is how often one acquisition starts afresh, after losing its server,
// its sessions or its template.
const attempts = 3

// New gives the test a fresh database on a shared or existing server.
func (d *Dialect) New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	acquire.OutsideBubble(t)
	acquire.KeepRequested(t) // only to refuse a bad value before anything is made
	ctx, cancel := acquire.Context(t)
	defer cancel()
	h, err := d.lease(ctx, t, o)
	if err != nil {
		t.Fatalf("%s.New: %v", d.Name, acquire.Explain(ctx, err))
	}
	return h
}

func (d *Dialect) lease(ctx context.Context, t testing.TB, o Options) (*database.Handle, error) {
	t.Helper()
	url, err := d.existingURL(o)
	if err != nil {
		return nil, err
	}
	plan, err := migration.Schema(o.Schema).Plan()
	if err != nil {
		return nil, err
	}
	if url != "" {
		return leaseFrom(ctx, t, plan, existing{d, url})
	}
	site, err := d.site(t, o)
	if err != nil {
		return nil, err
	}
	if !d.knownApart(plan) {
		h, err := leaseFrom(ctx, t, plan, &shared{site: site})
		if !errors.Is(err, errApart) {
			return h, err
		}
		d.noteApart(plan)
	}
	return site.leaseApart(ctx, t, plan)
}

// existingURL returns the URL of the existing server that o asks for, or "".
func (d *Dialect) existingURL(o Options) (string, error) {
	var given []string
	for _, option := range []struct {
		name string
		set  bool
	}{
		{"Engine", o.Engine != nil}, {"Image", o.Image != ""},
		{"User", o.User != ""}, {"Password", o.Password != ""}, {"Database", o.Database != ""},
		{"Env", len(o.Env) > 0}, {"Labels", len(o.Labels) > 0}, {"Settings", len(o.Settings) > 0},
		{"Memory", o.Memory != 0}, {"CPUs", o.CPUs != 0},
	} {
		if option.set {
			given = append(given, "Options."+option.name)
		}
	}
	switch {
	case len(given) > 0 && o.URL != "":
		return "", fmt.Errorf("Options.URL names an existing server, which %s cannot configure", strings.Join(given, " and "))
	case len(given) > 0 || o.URL != "":
		return o.URL, nil
	}
	return os.Getenv("ZUKHRUF_TESTING_" + strings.ToUpper(d.Name) + "_URL"), nil
}

// final marks an error that starting afresh would only repeat.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// source is a way to a shared or existing server.
type source interface {
	// key identifies the server within this process.
	key() string
	// find is called when the process does not know the server, or has lost it.
	find(context.Context, testing.TB) (*server, error)
}

func knownServer(ctx context.Context, t testing.TB, key string, from source) (*server, error) {
	t.Helper()
	s, settle, err := servers.claim(ctx, key)
	if settle != nil {
		defer func() { settle(s) }()
		s, err = from.find(ctx, t)
	}
	return s, err
}

// leaseFrom leases a database and registers its cleanup.
func leaseFrom(ctx context.Context, t testing.TB, plan *migration.Plan, from source) (*database.Handle, error) {
	t.Helper()
	key := from.key()
	for attempt := 1; ; attempt++ {
		s, err := knownServer(ctx, t, key, from)
		if err != nil {
			return nil, err
		}
		l, err := s.lease(ctx, t, plan)
		if err == nil {
			acquire.Cleanup(t, "database "+l.Name, func(ctx context.Context) error {
				t.Helper()
				if !l.ended.Load() && acquire.Keep(t) {
					return l.keep(ctx, t)
				}
				return l.handle.Cleanup(ctx)
			})
			return l.handle, l.planKeeping(ctx, t)
		}
		if _, isFinal := errors.AsType[final](err); isFinal || ctx.Err() != nil || attempt == attempts {
			return nil, err
		}
		if !s.existing() {
			servers.forget(key, s)
		}
	}
}
