package mysqlfamily

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

// blueprintTable is where a template keeps its blueprint. The version in the
// template's name covers the format.
const blueprintTable = lease.NamePrefix + "blueprint"

// blueprints holds the *blueprint of each template that this process has read, by name.
var blueprints sync.Map

// bytesPerTable is about what the file of an InnoDB table with no rows takes.
const bytesPerTable = 128 << 10

func (a *admin) Seal(ctx context.Context, template string) (size int64, err error) {
	err = a.workOn(ctx, template, func(s session) error {
		if _, err := (eviction{name: template}).run(ctx, s); err != nil {
			return err
		}
		b, err := capture(ctx, s, template)
		if err != nil {
			return fmt.Errorf("describing the migrated database: %w", err)
		}
		if !a.server.Existing {
			// A test can log in to the schema's accounts without telling us.
			strangers, err := a.hasOtherAccounts(ctx, s)
			if err != nil {
				return err
			}
			b.Resettable = b.Resettable && !strangers
		}
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(b); err != nil {
			return err
		}
		table := ident(template, blueprintTable)
		if err := s.exec(ctx, "CREATE TABLE "+table+" (id INT PRIMARY KEY, content LONGBLOB NOT NULL) ENGINE = InnoDB"); err != nil {
			return err
		}
		if _, err := s.conn.ExecContext(ctx, "INSERT INTO "+table+" VALUES (1, ?)", encoded.Bytes()); err != nil {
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

func (a *admin) blueprint(ctx context.Context, template string) (*blueprint, error) {
	if known, ok := blueprints.Load(template); ok {
		return known.(*blueprint), nil
	}
	var encoded []byte
	b := new(blueprint)
	err := a.pool.QueryRowContext(ctx, "SELECT content FROM "+ident(template, blueprintTable)).Scan(&encoded)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(b)
	}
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
	return a.workOn(ctx, name, func(s session) error {
		if err := b.build(ctx, s, name); err != nil {
			return err
		}
		// This opens each table, as a reset does; until then MySQL shows no counter.
		// A copy that reads differently is still right, but will not be reused.
		if err := a.verifyDefinitions(ctx, s, b, name); err != nil && !errors.Is(err, errChanged) {
			return err
		}
		// With no rows to copy, nothing so far has shown that the template still exists.
		_, err := s.query(ctx, "SELECT 1 FROM "+ident(template, blueprintTable))
		return err
	})
}

func (a *admin) Begin(ctx context.Context, l lease.Lease) error {
	b, err := a.blueprint(ctx, l.Template)
	if err != nil || len(b.events()) == 0 {
		return err
	}
	return withSession(ctx, a.pool, func(s session) error {
		return s.within(ctx, l.Name, func() error { return b.createPrograms(ctx, s, l.Name, b.events()) })
	})
}

// errUnseen says that a schema's databases are never reused.
var errUnseen = errors.New("its schema has state that a reset cannot see")

func (a *admin) Move(ctx context.Context, l lease.Lease, name string) error {
	b, err := a.blueprint(ctx, l.Template)
	if err != nil {
		return err
	}
	if !b.Resettable {
		return errUnseen
	}
	return a.workOn(ctx, name, func(s session) error { return b.move(ctx, s, l.Name, name) })
}

func (a *admin) Reset(ctx context.Context, l lease.Lease) error {
	b, err := a.blueprint(ctx, l.Template)
	if err != nil {
		return err
	}
	if !b.Resettable {
		return errUnseen
	}
	if _, visited := a.visited.Load(l.Name); visited {
		return errors.New("another user had a session in it, and could log in again")
	}
	return a.withSlowSession(ctx, func(s session) error {
		// Definitions come before rows. A test's event that is gone by then has
		// finished writing, and one that is not stops the reset.
		if err := a.verifyDefinitions(ctx, s, b, l.Name); err != nil {
			return err
		}
		r, err := b.planRepair(ctx, s, l.Name, a.truncateCost)
		if err != nil {
			return err
		}
		err = a.quiet.excuse(r.alters, func() error { return s.exec(ctx, r.statements...) })
		if err != nil || len(r.triggers) == 0 {
			return err
		}
		return s.within(ctx, l.Name, func() error { return b.createPrograms(ctx, s, l.Name, r.triggers) })
	})
}

// verifyDefinitions fails if a session can reach the database, or if it differs
// from a fresh one in more than rows and counters.
func (a *admin) verifyDefinitions(ctx context.Context, s session, b *blueprint, name string) error {
	results, err := eviction{name: name, reuse: true, then: []string{grantsQuery(name)}}.run(ctx, s)
	if err != nil || len(results[0]) > 0 {
		return cmp.Or(err, errChanged)
	}
	a.loginless.Store(name, true) // a login would have a grant
	// An existing server may restart, or be one node of several, so its counts prove nothing.
	var level uint64
	if !a.server.Existing {
		if level, err = a.quiet.level(ctx, s); err != nil || a.quiet.since(name, level) {
			return err
		}
	}
	results, err = s.queries(ctx, fmt.Sprintf(a.statistics, literal(name)), "XA RECOVER")
	if err != nil || len(results[0]) > 0 {
		return cmp.Or(err, errChanged)
	}
	if len(results[1]) > 0 {
		if err := checkUnlocked(ctx, s, name); err != nil {
			return err
		}
	}
	if err := b.compareDefinitions(ctx, s, name); err != nil {
		return err
	}
	a.quiet.verified(name, level)
	return nil
}
