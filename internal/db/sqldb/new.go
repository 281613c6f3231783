package sqldb

import (
	"context"
	"errors"
	"fmt"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// leases serves all dialects of this process.
var leases lease.Manager

// New returns a fresh database on a shared or existing server.
func (d *Dialect) New(ctx context.Context, owner fixture.Owner, o Options) (_ *database.Handle, err error) {
	defer func() { err = d.explainNoEngine(ctx, err, o, false) }()
	url, err := d.existingURL(o)
	if err != nil {
		return nil, err
	}
	plan, err := o.Schema.Plan()
	if err != nil {
		return nil, err
	}
	plan = d.withCurrentSeeds(plan)
	if url != "" {
		if err := d.checkExisting(ctx, url, o); err != nil {
			return nil, err
		}
		return d.leaseFrom(ctx, owner, d.existingSource(url), d.layered(plan, nil))
	}
	spec, err := d.newSpec(ctx, owner, o)
	if err != nil {
		return nil, err
	}
	h, err := spec.leaseShared(ctx, plan)
	if errors.Is(err, lease.ErrNoClone) || errors.Is(err, lease.ErrContended) {
		defer owner.Progress(func() string { return fmt.Sprintf("starting a %s server for this test alone (%v)", d.Name, err) })()
		return spec.start(ctx, plan)
	}
	return h, server.ExplainFull(err)
}

// leaseFrom leases a database and registers its cleanup.
func (d *Dialect) leaseFrom(ctx context.Context, owner fixture.Owner, from lease.Source, plan layeredPlan) (*database.Handle, error) {
	l, err := leases.Acquire(ctx, from, plan.schema(), owner.Progress)
	if err != nil {
		return nil, err
	}
	c := l.Client.(*client) // from session.Open
	s := c.session.server
	c.hold = &server.Hold{Lease: l, Server: s.shared, Access: d.access(c.handle), Cleanup: c.handle.Cleanup}
	c.hold.WriteLog = c.session.optional.WriteLog
	if login := loginOf(c.handle); s.existing() && login.Password == s.admin.Password {
		login.Password = "" // it is the user's real password, and test logs get shared
		_, c.hold.Access.URL = s.driver.Render(login)
	}
	return c.handle, c.hold.Begin(ctx, owner)
}

// access says how a person would reach h's database.
func (d *Dialect) access(h *database.Handle) server.Access {
	return server.Access{
		Database: h.Name, URL: h.URL, Port: h.Port, Container: h.ContainerID,
		Client:    []string{"sh", "-c", d.Client, "client"},
		ClientEnv: []string{"ZUKHRUF_USER=" + h.User, "ZUKHRUF_PASSWORD=" + h.Password, "ZUKHRUF_DATABASE=" + h.Name},
	}
}
