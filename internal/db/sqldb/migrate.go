package sqldb

import (
	"context"
	"fmt"
	"net"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
)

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

// migrate applies plan to the database name, as the administrator. If done is not nil,
// the database already has that prefix. It returns lease.ErrApart if the plan's code tried
// to change the state of a server that is not its own.
func (s *sqlServer) migrate(ctx context.Context, plan, done *migration.Plan, name string) (err error) {
	target := s.admin
	target.Name = name
	ownsServer := s.apart && done == nil
	if plan.Opaque() && !s.existing() && !ownsServer && s.dialect.Protocol != nil {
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
	return plan.ApplyAfter(ctx, done, h, s.dialect.Migration)
}
