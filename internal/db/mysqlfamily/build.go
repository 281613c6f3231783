package mysqlfamily

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
)

// lenientSettings make the server accept a table as SHOW CREATE shows it,
// whatever checks the schema turned off to create it. A setting may be missing
// in this version, or be forbidden to this administrator. That is no error,
// since the schema cannot have used it either.
var lenientSettings = []string{
	"explicit_defaults_for_timestamp = 1",
	"innodb_strict_mode = 0",
	"restrict_fk_on_non_standard_key = 0",
	"sql_generate_invisible_primary_key = 0",
	"sql_require_primary_key = 0",
}

// build creates the database name, without its events. After an error it is
// half made.
func (b *blueprint) build(ctx context.Context, s session, name string) error {
	if err := s.exec(ctx, b.in(name, b.Definitions[0].SQL)); err != nil {
		return err
	}
	return s.within(ctx, name, func() error {
		for _, setting := range lenientSettings {
			if err := s.exec(ctx, "SET "+setting); err != nil && !isServerError(err) {
				return err
			}
		}
		for _, statement := range b.Sequences {
			if err := s.exec(ctx, b.in(name, statement)); err != nil {
				return fmt.Errorf("copying a sequence: %w", err)
			}
		}
		for _, t := range b.Tables {
			statements := slices.Concat(b.backdate(), t.withStopwords(withCounter(b.in(name, t.Create), b.Definitions[t.Object].Counter)))
			if t.Finish != "" {
				statements = append(statements, "ALTER TABLE "+ident(b.nameOf(t))+" "+t.Finish)
			}
			if t.Rows > 0 {
				statements = append(statements, b.copyRows(name, t))
			}
			if err := s.exec(ctx, statements...); err != nil {
				return fmt.Errorf("copying table %s: %w", ident(b.nameOf(t)), err)
			}
		}
		if err := b.createPrograms(ctx, s, name, b.Programs); err != nil {
			return err
		}
		for _, grant := range b.Grants {
			if err := s.exec(ctx, b.in(name, grant)); err != nil {
				return fmt.Errorf("copying a grant: %w", err)
			}
		}
		return nil
	})
}

// move creates the database name, moves the tables of from into it with their
// current rows, and creates its views and programs. After an error both
// databases are half made.
func (b *blueprint) move(ctx context.Context, s session, ddl *ddlTracker, from, name string) error {
	statements := []string{b.in(name, b.Definitions[0].SQL)}
	var renames []string
	for _, t := range b.Tables {
		table := b.nameOf(t)
		// The server refuses to move a table that has a trigger.
		for _, trigger := range b.triggersOn(table) {
			statements = append(statements, "DROP TRIGGER IF EXISTS "+ident(from, b.Objects[trigger].Name))
		}
		renames = append(renames, ident(from, table)+" TO "+ident(name, table))
	}
	var ignored uint64
	if len(renames) > 0 {
		statements = append(statements, "RENAME TABLE "+strings.Join(renames, ", "))
		ignored = 1
	}
	if err := ddl.ignoreMove(ignored, func() error { return s.execNoWait(ctx, statements...) }); err != nil || len(b.Programs) == 0 {
		return err
	}
	return s.within(ctx, name, func() error { return b.createPrograms(ctx, s, name, b.Programs) })
}

// backdate returns the statement, if any, after which tables that the session
// creates or alters show the creation time b.Created. adminSettings undoes it.
func (b *blueprint) backdate() []string {
	if b.Created == 0 {
		return nil
	}
	return []string{"SET timestamp = " + strconv.FormatInt(b.Created, 10)}
}

// createPrograms creates objects in the current database. Each is created under
// the session settings and the database collation that were in force when the
// schema created it.
func (b *blueprint) createPrograms(ctx context.Context, s session, name string, objects []int) error {
	collation := b.Collation
	prepare := func(wanted string) string {
		if wanted == "" || wanted == collation {
			return adminSettings
		}
		collation = wanted
		return adminSettings + "; ALTER DATABASE " + ident(name) + " COLLATE " + literal(wanted)
	}
	for _, i := range objects {
		o, d := b.Objects[i], b.Definitions[i]
		// The parser sees new settings only in the next round trip.
		err := s.exec(ctx, prepare(d.Collation)+"; SET "+d.Settings)
		if err == nil && o.Kind == kindView {
			err = b.createView(ctx, s, name, i)
		} else if err == nil {
			err = s.exec(ctx, b.in(name, d.SQL))
		}
		if err != nil {
			return fmt.Errorf("copying %s %s: %w", strings.ToLower(o.Kind), ident(o.Name), err)
		}
	}
	return s.exec(ctx, prepare(b.Collation))
}

// createView creates a view. If its columns then differ from the blueprint's,
// it creates it again in strict mode. The server does not say which mode the
// original was created in.
func (b *blueprint) createView(ctx context.Context, s session, name string, i int) error {
	view, d := b.Objects[i].Name, b.Definitions[i]
	if err := s.exec(ctx, b.in(name, d.SQL), adminSettings); err != nil {
		return err
	}
	columns, err := s.query(ctx, viewColumns(name, view))
	if err != nil || fmt.Sprint(columns) == d.Columns {
		return err
	}
	if err := s.exec(ctx, "DROP VIEW "+ident(view), "SET sql_mode = CONCAT(@@sql_mode, ',STRICT_TRANS_TABLES'), "+d.Settings); err != nil {
		return err
	}
	return s.exec(ctx, b.in(name, d.SQL))
}

func (b *blueprint) createEvents(ctx context.Context, s session, name string) error {
	return s.within(ctx, name, func() error { return b.createPrograms(ctx, s, name, b.events()) })
}

// copyRows fills a table of the database name from the template.
func (b *blueprint) copyRows(name string, t table) string {
	return t.insert(ident(name, b.nameOf(t)), b.Template, t.Moved)
}

// insert returns the statement that copies the rows of the table database.name
// to target, in their stored order.
func (t table) insert(target, database, name string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s USE INDEX ()", target, t.Columns, t.allRows(database, name))
}

// allRows names the table database.name in a FROM clause, with its history if it has one.
func (t table) allRows(database, name string) string {
	if t.History {
		return ident(database, name) + " FOR SYSTEM_TIME ALL"
	}
	return ident(database, name)
}

// buildExactly builds a copy, and compares it with the blueprint. It returns
// lease.ErrNoClone if the server refuses to make the copy, or if the copy
// differs.
func (b *blueprint) buildExactly(ctx context.Context, s session, name string) error {
	err := b.build(ctx, s, name)
	if err == nil {
		err = b.compareCopy(ctx, s, name)
	}
	if errors.Is(err, errChanged) || isServerError(err) {
		return fmt.Errorf("%w: %w", lease.ErrNoClone, err)
	}
	return err
}

// compareCopy returns errChanged if a new copy differs from the blueprint. It
// also opens each table, as a reset does, because MySQL shows no counter until
// then.
func (b *blueprint) compareCopy(ctx context.Context, s session, name string) error {
	if err := b.compareDefinitions(ctx, s, name); err != nil {
		return err
	}
	found, err := b.compareRows(ctx, s, name, func(t table) bool { return !t.Remote })
	if err != nil {
		return err
	}
	for i, t := range b.Tables {
		// A stored generated column can depend on the session that wrote the row.
		if !t.Remote && (found.rows[i] != same || found.counters[b.nameOf(t)] != b.Definitions[t.Object].Counter) {
			return fmt.Errorf("%w: table %s has other rows or another counter", errChanged, ident(b.nameOf(t)))
		}
	}
	return b.compareHidden(ctx, s, name)
}
