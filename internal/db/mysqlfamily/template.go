package mysqlfamily

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// blueprints holds the *blueprint of each template that this process has read, by name.
var blueprints sync.Map

// bytesPerTable is about what the file of an InnoDB table with no rows takes.
const bytesPerTable = 128 << 10

func (a *admin) Seal(ctx context.Context, template string) (size int64, err error) {
	err = a.withDatabaseLock(ctx, template, func(s session) error {
		if _, err := (eviction{name: template}).run(ctx, s); err != nil {
			return err
		}
		b, err := a.capture(ctx, s, template, template)
		if err != nil {
			return fmt.Errorf("describing the migrated database: %w", err)
		}
		if err := b.freeze(ctx, s); err != nil {
			return err
		}
		// A test can log in to the schema's own accounts without our knowing.
		// otherAccounts is up to date, because ServerState has been called since the
		// schema was applied.
		b.Resettable = b.Resettable && len(b.Grants) == 0 && !a.otherAccounts.Load()
		if err := b.store(ctx, s); err != nil {
			return err
		}
		blueprints.Store(template, b)
		for _, t := range b.Tables {
			size += bytesPerTable + 2*t.Bytes // indexes and half-filled pages take as much again
		}
		return nil
	})
	return size, err
}

// freeze drops the template's events, moves its grants into the blueprint, and
// renames its seeded tables, so that their rows never change again. An
// administrator cannot be shut out of a database. So without the renaming, a
// pool that the schema's code left open could change the rows of all later
// copies.
func (b *blueprint) freeze(ctx context.Context, s session) error {
	grants, err := listGrants(ctx, s, grantsQuery(b.Template), b.Template)
	if err == nil {
		b.Grants, err = showGrants(ctx, s, grants, b.Template)
	}
	if err != nil {
		return fmt.Errorf("reading the grants: %w", err)
	}
	var statements, renames []string
	for _, i := range b.events() {
		statements = append(statements, "DROP EVENT IF EXISTS "+ident(b.Template, b.Objects[i].Name))
	}
	for i := range b.Tables {
		if t := &b.Tables[i]; t.Rows > 0 {
			t.Moved = rowsName(i)
			renames = append(renames, ident(b.Template, b.nameOf(*t))+" TO "+ident(b.Template, t.Moved))
		}
	}
	if len(renames) > 0 {
		statements = append(statements, "RENAME TABLE "+strings.Join(renames, ", "))
	}
	if err := revoke(ctx, s, grants); err != nil {
		return err
	}
	return s.exec(ctx, statements...)
}

func (a *admin) blueprint(ctx context.Context, template string) (b *blueprint, err error) {
	if known, ok := blueprints.Load(template); ok {
		return known.(*blueprint), nil
	}
	err = withSession(ctx, a.pool, func(s session) error {
		b, err = loadBlueprint(ctx, s, template)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the template %s: %w", template, err)
	}
	blueprints.Store(template, b)
	return b, nil
}

func (a *admin) Clone(ctx context.Context, template, name string) error {
	b, err := a.blueprint(ctx, template)
	if err != nil {
		return err
	}
	if b.Uncopyable != "" {
		return fmt.Errorf("%w: %s", lease.ErrNoClone, b.Uncopyable)
	}
	return a.withDatabaseLock(ctx, name, func(s session) error {
		err := b.buildExactly(ctx, s, name)
		if err == nil {
			// No one else has reached the database, and it has no login yet.
			a.withoutLogin.Store(name, true)
			err = a.noteVerified(ctx, s, b, name)
		}
		if err == nil {
			return a.recordFileSizes(ctx, s, b, name)
		}
		if _, gone := s.query(ctx, "SELECT 1 FROM "+blueprintTable(template)); gone != nil {
			return fmt.Errorf("reading the template %s: %w", template, gone)
		}
		return err
	})
}

// noteVerified lets the first reset of a new copy skip its definitions.
func (a *admin) noteVerified(ctx context.Context, s session, b *blueprint, name string) error {
	if a.server.Existing {
		return nil
	}
	changes, err := a.ddl.changes(ctx, s, b)
	a.ddl.markVerified(name, changes)
	return err
}

func (a *admin) Begin(ctx context.Context, l sqldb.Lease) error {
	if l.Template == "" {
		return nil // the schema itself has just created its events
	}
	b, err := a.blueprint(ctx, l.Template)
	if err != nil || len(b.events()) == 0 {
		return err
	}
	return withSession(ctx, a.pool, func(s session) error { return b.createEvents(ctx, s, l.Name) })
}
