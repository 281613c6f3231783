package mysqlfamily

import (
	"context"
	"fmt"
	"slices"
	"strconv"
)

// capture reads the database name into a blueprint. It changes nothing there
// but the position of sequences. The tables that it needs for experiments go in
// the database scratch.
func (a *admin) capture(ctx context.Context, s session, name, scratch string) (*blueprint, error) {
	b := &blueprint{Template: name, Resettable: true}
	var err error
	if b.Objects, err = listObjects(ctx, s, name); err != nil {
		return nil, err
	}
	if b.Definitions, err = showObjects(ctx, s, name, b.Objects); err != nil {
		return nil, err
	}
	results, err := s.queries(ctx,
		"SELECT default_collation_name, 0 /*!80000 + UNIX_TIMESTAMP() - 1 */ FROM information_schema.schemata WHERE schema_name = "+literal(name),
		fmt.Sprintf(a.statistics, literal(name)))
	if err != nil {
		return nil, err
	}
	b.Collation = results[0][0][0]
	if b.Created, err = strconv.ParseInt(results[0][0][1], 10, 64); err != nil {
		return nil, err
	}
	if len(results[1]) > 0 {
		b.Uncopyable = "the optimizer has been given statistics"
	}
	for i, o := range b.Objects {
		switch o.Kind {
		case kindEvent:
			b.Resettable = false
		case kindSequence:
			b.Resettable = false
			if err := b.captureSequence(ctx, s, i); err != nil {
				return nil, fmt.Errorf("sequence %s: %w", ident(o.Name), err)
			}
		}
	}
	b.orderPrograms()
	return b, a.captureTables(ctx, s, b, scratch)
}

// captureSequence records a sequence's position. It has to draw a value,
// because nothing else shows how much of its cache a sequence has used.
func (b *blueprint) captureSequence(ctx context.Context, s session, i int) error {
	source := ident(b.Template, b.Objects[i].Name)
	b.Sequences = append(b.Sequences, b.Definitions[i].SQL)
	state, err := s.query(ctx, "SELECT next_not_cached_value, start_value, cycle_count FROM "+source)
	if err != nil {
		return err
	}
	next, start, round := state[0][0], state[0][1], state[0][2]
	if next == start && round == "0" {
		return nil
	}
	drawn, err := s.query(ctx, "SELECT NEXTVAL("+source+")")
	if err == nil {
		next = drawn[0][0]
	} else if !isServerError(err, errSequenceExhausted) {
		return err
	}
	b.Sequences = append(b.Sequences, fmt.Sprintf("DO SETVAL(%s, %s, 0, %s)", ident(b.Objects[i].Name), next, round))
	return nil
}

// orderPrograms puts libraries, routines and views before whatever uses them.
func (b *blueprint) orderPrograms() {
	views := map[string]int{}
	var triggers []int
	for i, o := range b.Objects {
		switch o.Kind {
		case kindDatabase, kindTable, kindSequence, kindEvent:
		case kindView:
			views[ident(b.Template, o.Name)] = i
		case kindTrigger:
			triggers = append(triggers, i)
		case kindLibrary:
			b.Programs = slices.Insert(b.Programs, 0, i)
		default:
			b.Programs = append(b.Programs, i)
		}
	}
	var add func(view string)
	add = func(view string) {
		i, pending := views[view]
		if !pending {
			return
		}
		delete(views, view)
		for _, name := range qualifiedName.FindAllString(b.Definitions[i].SQL, -1) {
			add(name)
		}
		b.Programs = append(b.Programs, i)
	}
	for _, o := range b.Objects {
		add(ident(b.Template, o.Name))
	}
	b.Programs = append(b.Programs, triggers...)
}
