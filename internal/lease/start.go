package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// Start gives the test a dedicated server, with one migrated database.
func (d *Dialect) Start(t testing.TB, o Options) *database.Handle {
	t.Helper()
	acquire.OutsideBubble(t)
	ctx, cancel := acquire.Context(t)
	defer cancel()
	h, err := d.dedicate(ctx, t, o)
	if err != nil {
		t.Fatalf("%s.Start: %v", d.Name, fixture.Explain(ctx, err))
	}
	return h
}

func (d *Dialect) dedicate(ctx context.Context, t testing.TB, o Options) (*database.Handle, error) {
	t.Helper()
	if o.URL != "" {
		return nil, errors.New("Options.URL is for New: Start always starts a server")
	}
	plan, err := migration.Schema(o.Schema).Plan()
	if err != nil {
		return nil, err
	}
	s, err := d.site(t, o)
	if err != nil {
		return nil, err
	}
	return s.start(ctx, t, plan)
}

func (s *site) start(ctx context.Context, t testing.TB, plan *migration.Plan) (*database.Handle, error) {
	t.Helper()
	c, o, err := s.describe(ctx, t, true)
	if err != nil {
		return nil, err
	}
	password := cmp.Or(c.Password, newPassword())
	var service *docker.Service
	if s.cachesFolder(c) {
		service, err = s.serveFromFolder(ctx, t, c, o, password)
	} else {
		service = s.serve(t, o, password)
	}
	if err == nil {
		err = s.finish(ctx, service, c, password)
	}
	if err != nil {
		return nil, err
	}
	base, err := s.address(service, o, func(port int) (string, error) { return service.AddrOf(strconv.Itoa(port)) })
	if err != nil {
		return nil, err
	}
	base.Password = password
	var keeping *keepPlan
	h, err := handle.New(s.driver, base, func(ctx context.Context) error {
		keeping.cancel()
		return service.Cleanup(ctx)
	})
	if err != nil {
		return nil, err
	}
	// The container's own cleanup follows, and removes or keeps it.
	acquire.Cleanup(t, "the connections to a "+s.Name+" server", func(context.Context) error {
		t.Helper()
		defer keeping.cancel()
		if keeping != nil && acquire.Failed(t) {
			return errors.Join(keeping.carryOut(t), handle.Close(h))
		}
		return handle.Close(h)
	})
	if acquire.KeepRequested(t) {
		// Dedicated servers all give their database the same name.
		if keeping, err = s.planKeeping(s.engine, h, fmt.Sprintf("%s@%.12s", s.Name, h.ContainerID), t.Name(), nil); err != nil {
			return nil, err
		}
	}
	defer acquire.Progress(t, func() string { return "applying the schema to a " + s.Name + " server" })()
	return h, s.advise(plan.Apply(ctx, h, s.Migration), h.Image, true)
}

func (s *site) serve(t testing.TB, o docker.Options, password string) *docker.Service {
	t.Helper()
	o.Secrets = merged(o.Secrets, map[string]string{s.PasswordVariable: password})
	o.Ready = s.ready(o.Ready, false)
	return s.options.Engine.Serve(t, o)
}

// finish gives a dedicated server what its image did not.
func (s *site) finish(ctx context.Context, service *docker.Service, c Config, password string) error {
	booted := service.Env[s.PasswordVariable]
	dsn, _ := s.driver.Render(s.adminLogin(service, booted))
	db, err := s.driver.Open(dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	if s.Prepare != nil {
		if err := s.Prepare(ctx, db, c); err != nil {
			return fmt.Errorf("preparing the server: %w", err)
		}
	}
	if booted != password {
		if err := s.Folder.SetPassword(ctx, db, c, password); err != nil {
			return fmt.Errorf("setting the server's password: %w", err)
		}
	}
	return nil
}
