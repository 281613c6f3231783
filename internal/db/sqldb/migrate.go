package sqldb

import (
	"context"
	"fmt"
	"net"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
)

// leaseScopes translates a plan's scope.
var leaseScopes = map[migration.Scope]lease.Scope{
	migration.AllRuns: lease.AllRuns, migration.OneRun: lease.OneRun, migration.OneProcess: lease.OneProcess,
}

func leaseSchema(plan *migration.Plan) lease.Schema {
	return lease.Schema{
		Key: plan.Key, Origin: plan.Origin, Scope: leaseScopes[plan.Scope],
		Apply: func(ctx context.Context, admin lease.Admin, name string) error {
			s := admin.(*session).server // from sqlServer.connect
			return s.explain(s.migrate(ctx, plan, name))
		},
	}
}

// explain adds advice to a migration's error.
func (s *sqlServer) explain(err error) error {
	if err == nil {
		return nil
	}
	if s.existing() && s.dialect.Clash != nil && s.dialect.Clash(err) {
		err = fmt.Errorf("%w\nthat belongs to the whole server, so it outlives the database whose schema made it: "+
			"on an existing server, drop it yourself or have the schema create it only if it is missing", err)
	}
	return s.dialect.advise(err, s.admin.Image, false)
}

func (d *Dialect) advise(err error, image string, dedicated bool) error {
	if err != nil && d.Advice != nil {
		if advice := d.Advice(err, image, dedicated); advice != "" {
			return fmt.Errorf("%w\n%s", err, advice)
		}
	}
	return err
}

// migrate applies plan to the database name, as the administrator. It returns
// lease.ErrApart if the plan's code tried to change the state of the common
// server.
func (s *sqlServer) migrate(ctx context.Context, plan *migration.Plan, name string) (err error) {
	target := s.admin
	target.Name = name
	if plan.Opaque() && !s.existing() && !s.apart && s.dialect.Protocol != nil {
		relay, listenErr := s.intercept(plan)
		if listenErr != nil {
			return listenErr
		}
		defer func() {
			if relay.close(); relay.caught.Load() {
				_ = recover() // code such as MustExec panics when its connection is cut
				err = lease.ErrApart
			}
		}()
		addr := relay.listener.Addr().(*net.TCPAddr)
		target.Host, target.Port = addr.IP.String(), addr.Port
	}
	h, err := s.driver.newHandle(target, nil)
	if err != nil {
		return err
	}
	defer h.DB.Close()
	return plan.Apply(ctx, h, s.dialect.Migration)
}
