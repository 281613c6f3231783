package mysqlfamily

import (
	"cmp"
	"context"
	"fmt"
	"strings"
)

// in returns the blueprint's SQL as it reads for the database name.
func (b *blueprint) in(name, sql string) string { return strings.ReplaceAll(sql, b.Template, name) }

// lenientSettings make the server take a table as SHOW CREATE shows it, whatever
// the schema had to switch off to create it. Not every version has each, and not
// every administrator may set it; then the schema could not have either.
var lenientSettings = []string{
	"explicit_defaults_for_timestamp = 1",
	"innodb_strict_mode = 0",
	"restrict_fk_on_non_standard_key = 0",
	"sql_generate_invisible_primary_key = 0",
	"sql_require_primary_key = 0",
}

// build creates the database name, less its events. After an error it is half made.
func (b *blueprint) build(ctx context.Context, s session, name string) error {
	if err := s.exec(ctx, b.in(name, b.Definitions[0].SQL)); err != nil {
		return err
	}
	return s.within(ctx, name, func() error {
		for _, setting := range lenientSettings {
			if err := s.exec(ctx, "SET "+setting); err != nil && !refused(err) {
				return err
			}
		}
		for _, statement := range b.Sequences {
			if err := s.exec(ctx, b.in(name, statement)); err != nil {
				return fmt.Errorf("copying a sequence: %w", err)
			}
		}
		for _, t := range b.Tables {
			statements := []string{withCounter(b.in(name, t.Create), b.Definitions[t.Object].Counter)}
			if t.Rows > 0 {
				statements = append(statements, b.copyRows(name, t))
			}
			if err := s.exec(ctx, statements...); err != nil {
				return fmt.Errorf("copying table %s: %w", ident(b.Objects[t.Object].Name), err)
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

// move creates the database name with the tables of from, whatever they now
// hold, and with new views and programs. After an error both are half made.
func (b *blueprint) move(ctx context.Context, s session, from, name string) error {
	statements := []string{b.in(name, b.Definitions[0].SQL)}
	var renames []string
	for _, t := range b.Tables {
		table := b.Objects[t.Object].Name
		// The server moves no table that has a trigger.
		for _, trigger := range b.triggersOn(table) {
			statements = append(statements, "DROP TRIGGER IF EXISTS "+ident(from, b.Objects[trigger].Name))
		}
		renames = append(renames, ident(from, table)+" TO "+ident(name, table))
	}
	if len(renames) > 0 {
		statements = append(statements, "RENAME TABLE "+strings.Join(renames, ", "))
	}
	if err := s.impatiently(ctx, statements...); err != nil || len(b.Programs) == 0 {
		return err
	}
	return s.within(ctx, name, func() error { return b.createPrograms(ctx, s, name, b.Programs) })
}

// events are created just before a test gets the database, because they would
// change a spare while it waits.
func (b *blueprint) events() []int {
	return b.find(func(o object) bool { return o.Kind == kindEvent })
}

func (b *blueprint) triggersOn(table string) []int {
	return b.find(func(o object) bool { return o.Kind == kindTrigger && o.Table == table })
}

// find returns the indexes of the objects that match.
func (b *blueprint) find(match func(object) bool) []int {
	var found []int
	for i, o := range b.Objects {
		if match(o) {
			found = append(found, i)
		}
	}
	return found
}

// createPrograms creates objects in the current database, each under the
// settings that the schema created it under.
func (b *blueprint) createPrograms(ctx context.Context, s session, name string, objects []int) error {
	for _, i := range objects {
		// Settings take effect in the parser at the next round trip.
		for _, statement := range []string{adminSettings + "; SET " + b.Definitions[i].Settings, b.in(name, b.Definitions[i].SQL)} {
			if err := s.exec(ctx, statement); err != nil {
				return fmt.Errorf("copying %s %s: %w", strings.ToLower(b.Objects[i].Kind), ident(b.Objects[i].Name), err)
			}
		}
	}
	return s.exec(ctx, adminSettings)
}

// copyRows fills a table from the template, in the order that it stores them in.
func (b *blueprint) copyRows(name string, t table) string {
	table := b.Objects[t.Object].Name
	source := ident(b.Template, cmp.Or(t.Moved, table))
	if t.History {
		source += " FOR SYSTEM_TIME ALL"
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s USE INDEX ()", ident(name, table), t.Columns, source)
}
