package lease

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

const (
	// attempts is how often one acquisition starts afresh, after losing its server,
	// its sessions or its template.
	attempts = 3
	// maxSpoiled is how many servers it lets other tests spoil before it gets a database.
	maxSpoiled = 10
)

// New gives the test a fresh database on a shared or existing server.
func (d *Dialect) New(t testing.TB, o Options) *database.Handle {
	t.Helper()
	acquire.OutsideBubble(t)
	acquire.KeepRequested(t) // only to refuse a bad value before anything is made
	ctx, cancel := acquire.Context(t)
	defer cancel()
	h, err := d.lease(ctx, t, o)
	if err != nil {
		t.Fatalf("%s.New: %v", d.Name, fixture.Explain(ctx, err))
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
	h, err := site.leaseShared(ctx, t, plan)
	if errors.Is(err, ErrNoClone) {
		defer acquire.Progress(t, func() string { return fmt.Sprintf("starting a %s server for this test alone (%v)", d.Name, err) })()
		return site.start(ctx, t, plan)
	}
	return h, err
}

// leaseShared leases from the common server, or from the schema's server apart.
func (s *site) leaseShared(ctx context.Context, t testing.TB, plan *migration.Plan) (*database.Handle, error) {
	t.Helper()
	if !s.knownApart(plan) {
		h, err := leaseFrom(ctx, t, plan, &shared{site: s})
		if !errors.Is(err, errApart) {
			return h, err
		}
		s.noteApart(plan)
		if errors.Is(err, errSpoiledBySchema) && s.Clones {
			if err := s.warnSuccessor(ctx, t, plan); err != nil {
				return nil, err
			}
		}
	}
	return s.leaseApart(ctx, t, plan)
}

// option is the name of a field of [Options], and as much of its value as is not secret.
type option struct{ name, value string }

// serverOptions returns those options that are set and describe a container.
func serverOptions(o Options) (given []option) {
	add := func(set bool, name, value string) {
		if set {
			given = append(given, option{name, value})
		}
	}
	add(o.Engine != nil, "Engine", "")
	add(o.Image != "", "Image", o.Image)
	add(o.User != "", "User", o.User)
	add(o.Password != "", "Password", "")
	add(o.Database != "", "Database", o.Database)
	add(len(o.Env) > 0, "Env", strings.Join(slices.Sorted(maps.Keys(o.Env)), ","))
	add(len(o.Labels) > 0, "Labels", strings.Join(slices.Sorted(maps.Keys(o.Labels)), ","))
	add(len(o.Settings) > 0, "Settings", strings.TrimPrefix(fmt.Sprint(o.Settings), "map"))
	add(o.Memory != 0, "Memory", strconv.FormatInt(o.Memory, 10))
	add(o.CPUs != 0, "CPUs", fmt.Sprint(o.CPUs))
	return given
}

// existingURL returns the URL of the existing server that o asks for, or "".
func (d *Dialect) existingURL(o Options) (string, error) {
	var given []string
	for _, option := range serverOptions(o) {
		given = append(given, "Options."+option.name)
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

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// source is a way to a shared or existing server.
type source interface {
	// key identifies the server within this process.
	key() string
	// find is called when the process does not know the server, or has lost it.
	// lost is how this acquisition lost the last one, or nil.
	find(ctx context.Context, t testing.TB, lost error) (*server, error)
}

// onServer calls use with the source's server. If that has stopped or is spoiled,
// it finds another and calls use again.
func onServer(ctx context.Context, t testing.TB, from source, use func(*server) error) error {
	t.Helper()
	key := from.key()
	var lost error
	for failed, spoiled := 0, 0; failed < attempts && spoiled < maxSpoiled; {
		s, err := servers.get(ctx, key, func() (*server, error) {
			t.Helper()
			return from.find(ctx, t, lost)
		})
		if err != nil {
			return errors.Join(lost, err)
		}
		if s.retired.Load() {
			err = errOutdated
		} else if err = use(s); err == nil || is[final](err) || ctx.Err() != nil {
			return err
		}
		refused := s.dialect.refused(err)
		switch {
		case s.existing() && refused:
			return err
		case is[spoiledError](err) || refused:
			if retireErr := s.retire(ctx); retireErr != nil {
				return errors.Join(err, retireErr)
			}
			spoiled++
		case errors.Is(err, errOutdated):
			spoiled++
		default:
			failed++
		}
		if lost = err; !s.existing() {
			servers.forget(key, s)
		}
	}
	return lost
}

// leaseFrom leases a database and registers its cleanup.
func leaseFrom(ctx context.Context, t testing.TB, plan *migration.Plan, from source) (*database.Handle, error) {
	t.Helper()
	var l *loan
	err := onServer(ctx, t, from, func(s *server) (err error) {
		l, err = s.lease(ctx, t, plan)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, warning := range l.shift.takeWarnings() {
		t.Logf("zukhruf: warning: an earlier test's database was left: %v", warning)
	}
	acquire.Cleanup(t, "database "+l.Name, func(ctx context.Context) error {
		t.Helper()
		if acquire.Failed(t) && !l.ended.Load() {
			if report := l.explainFailure(ctx); report != "" {
				t.Log(report)
			}
		}
		if !l.ended.Load() && l.shift.running.Err() == nil && acquire.Keep(t) {
			return l.keep(ctx, t)
		}
		return l.handle.Cleanup(ctx)
	})
	return l.handle, l.planKeeping(ctx, t)
}
