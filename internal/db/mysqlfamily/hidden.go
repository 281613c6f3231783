package mysqlfamily

import (
	"context"
	"fmt"
	"slices"
)

// captureHidden records the state of a table that neither its definition nor its
// rows show. State that cannot be read makes the database uncopyable.
func (a *admin) captureHidden(ctx context.Context, s session, b *blueprint, t *table, indexes []index) (err error) {
	name, engine := b.nameOf(*t), engineOf(t.Create)
	switch {
	case t.Rows > 0 && engine == "memory" && slices.ContainsFunc(indexes, func(x index) bool { return !x.unique }):
		b.Uncopyable = "an index of table " + ident(name) + " returns equal values in the order that they were written"
	case t.Rows > 0 && engine == "aria":
		b.Uncopyable = "table " + ident(name) + " may have gaps where rows were deleted"
	case a.server.Existing && engine == "innodb" && hasFulltext(indexes):
		b.Uncopyable = "reading the FULLTEXT index of table " + ident(name) + " takes a server-wide setting"
		return nil
	}
	t.Hidden, t.Stopwords, err = readHidden(ctx, s, b.Template, name, *t, indexes)
	if isServerError(err) {
		b.Uncopyable = fmt.Sprintf("table %s cannot be examined: %v", ident(name), err)
		return nil
	}
	return err
}

// readHidden returns the Hidden and the Stopwords of the table name.
func readHidden(ctx context.Context, s session, database, name string, t table, indexes []index) (hidden, stopwords string, err error) {
	if engineOf(t.Create) != "innodb" {
		// A MEMORY table keeps the max_heap_table_size of the session that made it.
		// Free space is where deleted rows were, and new ones will go there.
		rows, err := s.query(ctx, "SELECT max_data_length, data_free FROM information_schema.tables"+
			" WHERE table_schema = "+literal(database)+" AND table_name = "+literal(name))
		return fmt.Sprint("size limit and free space: ", rows), "", err
	}
	if hasFulltext(indexes) {
		return readFulltext(ctx, s, database, name, t, indexes)
	}
	return "", "", nil
}

// compareHidden returns errChanged unless the tables of the database name have
// the hidden state that the blueprint's had.
func (b *blueprint) compareHidden(ctx context.Context, s session, name string) error {
	if !slices.ContainsFunc(b.Tables, func(t table) bool { return t.Hidden != "" }) {
		return nil
	}
	infos, err := readTableInfo(ctx, s, name)
	if err != nil {
		return err
	}
	for _, t := range b.Tables {
		if t.Hidden == "" {
			continue
		}
		table := b.nameOf(t)
		hidden, _, err := readHidden(ctx, s, name, table, t, infos[table].indexes)
		if err != nil {
			return err
		}
		if hidden != t.Hidden {
			return fmt.Errorf("%w: table %s has %s, not %s", errChanged, ident(table), hidden, t.Hidden)
		}
	}
	return nil
}
