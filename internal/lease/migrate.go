package lease

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
)

// createMigrated creates the database name and applies plan to it. It returns the
// server's state afterwards, or errApart if the schema does not belong on this server.
func (sh *shift) createMigrated(ctx context.Context, plan *migration.Plan, name string) (serverState, error) {
	if err := sh.requireState(ctx, sh.baseline); err != nil {
		return "", err
	}
	if err := sh.admin.Create(ctx, name); errors.Is(err, ErrNoClone) {
		return "", final{err}
	} else if err != nil {
		return "", fmt.Errorf("creating a database: %w", err)
	}
	migrateErr := sh.migrate(ctx, plan, name)
	if errors.Is(migrateErr, errApart) {
		return "", errors.Join(final{errApart}, sh.rememberApart(ctx, plan))
	}
	if migrateErr != nil {
		if _, lost := sh.ledger.Entries(ctx); lost != nil {
			return "", migrateErr // the server's fault, and not the schema's
		}
	}
	if sh.existing() {
		return "", sh.blameSchema(migrateErr)
	}
	state, err := sh.readState(ctx)
	switch {
	case err != nil:
		return "", errors.Join(migrateErr, err)
	case state == sh.baseline && migrateErr == nil:
		harmless.Store(sh.dialect.Name+plan.Key, true)
	case state == sh.baseline:
	case !sh.apart:
		return "", sh.leaveSpoiled(ctx, plan, state)
	case migrateErr != nil: // the next attempt would meet this one's roles
		return "", errors.Join(sh.blameSchema(migrateErr), sh.retire(ctx))
	}
	return state, sh.blameSchema(migrateErr)
}

// harmless holds, by dialect and key, the plans that this process has seen leave
// a server's state as it was.
var harmless sync.Map

// leaveSpoiled retires the common server, whose state has changed while a schema
// was applied. Unless it is known to be harmless, the schema goes to a server apart.
func (sh *shift) leaveSpoiled(ctx context.Context, plan *migration.Plan, state serverState) error {
	if _, known := harmless.Load(sh.dialect.Name + plan.Key); known {
		return changed(sh.baseline, state)
	}
	entries, err := sh.ledger.Entries(ctx)
	cause := errApart
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.State == inventory.Leased }) {
		cause = errSpoiledBySchema // no test can have done it
	}
	return errors.Join(final{cause}, err, sh.retire(ctx))
}

// blameSchema makes a migration's error final, and adds what the user can do.
func (s *server) blameSchema(err error) error {
	if err == nil {
		return nil
	}
	if s.existing() && s.dialect.Clash != nil && s.dialect.Clash(err) {
		err = fmt.Errorf("%w\nthat belongs to the whole server, so it outlives the database whose schema made it: "+
			"on an existing server, drop it yourself or have the schema create it only if it is missing", err)
	}
	return final{s.dialect.advise(err, s.base.Image, false)}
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
// errApart if the plan's code tried to change the whole of the common server.
func (s *server) migrate(ctx context.Context, plan *migration.Plan, name string) (err error) {
	target := s.base
	target.Name = name
	if plan.Opaque() && !s.existing() && !s.apart && s.dialect.Protocol != nil {
		relay, listenErr := s.intercept(plan)
		if listenErr != nil {
			return listenErr
		}
		defer func() {
			if relay.close(); relay.caught.Load() {
				_ = recover() // code such as MustExec panics when its connection is cut
				err = errApart
			}
		}()
		addr := relay.listener.Addr().(*net.TCPAddr)
		target.Host, target.Port = addr.IP.String(), addr.Port
	}
	h, err := handle.New(s.driver, target, nil)
	if err != nil {
		return err
	}
	defer handle.Close(h)
	return plan.Apply(ctx, h, s.dialect.Migration)
}
