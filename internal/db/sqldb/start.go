package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// Start returns a migrated database on a dedicated server.
func (d *Dialect) Start(ctx context.Context, owner fixture.Owner, o Options) (_ *database.Handle, err error) {
	defer func() { err = d.explainNoEngine(ctx, err, o, true) }()
	if o.URL != "" {
		return nil, errors.New("Options.URL is for New: Start always starts a server")
	}
	plan, err := o.Schema.Plan()
	if err != nil {
		return nil, err
	}
	spec, err := d.newSpec(ctx, owner, o)
	if err != nil {
		return nil, err
	}
	return spec.start(ctx, plan)
}

func (s *serverSpec) start(ctx context.Context, plan *migration.Plan) (*database.Handle, error) {
	c, o, err := s.describe(ctx, true)
	if err != nil {
		return nil, err
	}
	password := cmp.Or(c.Password, NewPassword())
	var service *container.Service
	if s.cachesFolder(c) {
		service, err = s.serveFromFolder(ctx, c, o, password)
	} else {
		service, err = s.serve(ctx, o, password)
	}
	if err == nil {
		err = s.finish(ctx, service, c, password)
	}
	if err != nil {
		return nil, err
	}
	fields, err := s.adminHandle(service, o)
	if err != nil {
		return nil, err
	}
	fields.Password = password
	var keeping *server.Keeping
	var testEnded atomic.Bool
	h, err := s.driver.newHandle(fields, func(ctx context.Context) error {
		if keeping.Cancel(); testEnded.Load() {
			return nil // the container's own cleanup follows, and removes or keeps it
		}
		return service.Cleanup(ctx)
	})
	if err != nil {
		return nil, err
	}
	s.owner.OnEnd("the connections to a "+s.dialect.Name+" server", func(ctx context.Context, end fixture.Ending) (err error) {
		if testEnded.Store(true); keeping != nil && end.Failed() {
			err = keeping.Keep(end)
		}
		return errors.Join(err, h.Cleanup(ctx))
	})
	if s.owner.KeepRequested() {
		// The database's name would be ambiguous, since all dedicated servers use the
		// same one.
		name := fmt.Sprintf("%s@%.12s", s.dialect.Name, h.ContainerID)
		if keeping, err = server.PrepareKeeping(s.engine, s.owner, name, s.dialect.access(h), nil); err != nil {
			return nil, err
		}
	}
	defer s.owner.Progress(func() string { return "applying the schema to a " + s.dialect.Name + " server" })()
	return h, s.dialect.advise(plan.Apply(ctx, h, s.dialect.Migration), h.Image, true)
}

func (s *serverSpec) serve(ctx context.Context, o container.Options, password string) (*container.Service, error) {
	o.Secrets = server.Merge(o.Secrets, map[string]string{s.dialect.PasswordVariable: password})
	o.Ready = s.ready(o.Ready, false)
	return container.Serve(ctx, s.owner, s.engine, o)
}

// finish runs the dialect's Prepare on a dedicated server, and replaces the
// password of a cached data folder.
func (s *serverSpec) finish(ctx context.Context, service *container.Service, c Config, password string) error {
	booted := service.Env[s.dialect.PasswordVariable]
	db, err := s.driver.OpenAs(s.adminLogin(service, booted))
	if err != nil {
		return err
	}
	defer db.Close()
	if s.dialect.Prepare != nil {
		if err := s.dialect.Prepare(ctx, db, c); err != nil {
			return fmt.Errorf("preparing the server: %w", err)
		}
	}
	if booted != password {
		if err := s.dialect.Folder.SetPassword(ctx, db, c, password); err != nil {
			return fmt.Errorf("setting the server's password: %w", err)
		}
	}
	return nil
}
