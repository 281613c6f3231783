package mysqlfamily

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

// Create makes a copy of the server's initial database, which is the one that the
// image's init scripts ran in. On an existing server it makes an empty database.
func (a *admin) Create(ctx context.Context, name string) error {
	if a.server.Existing {
		return a.withDatabaseLock(ctx, name, func(s session) error { return s.exec(ctx, "CREATE DATABASE "+ident(name)) })
	}
	b, err := a.initialSnapshot(ctx)
	if err != nil {
		return fmt.Errorf("reading the image's database %s: %w", ident(a.server.Login.Name), err)
	}
	return a.withDatabaseLock(ctx, name, func(s session) error {
		if err := b.buildExactly(ctx, s, name); err != nil {
			return err
		}
		return b.createEvents(ctx, s, name)
	})
}

// initialSnapshot returns the blueprint of the initial database as it was
// before any schema was applied on the server. The first caller takes the
// snapshot, into a database that lasts as long as the server. The blueprint is
// stored last, so if that caller dies, the next one starts again.
func (a *admin) initialSnapshot(ctx context.Context) (b *blueprint, err error) {
	initial, snapshot := a.server.Login.Name, ledger.DatabaseName(a.server.Login.User)+"_initial"
	err = a.withDatabaseLock(ctx, snapshot, func(s session) error {
		b, err = loadBlueprint(ctx, s, snapshot)
		if !errors.Is(err, sql.ErrNoRows) && !isServerError(err, errNoSuchDatabase, errNoSuchTable) {
			return err
		}
		if err := s.exec(ctx, "DROP DATABASE IF EXISTS "+ident(snapshot), "CREATE DATABASE "+ident(snapshot)); err != nil {
			return err
		}
		if b, err = a.capture(ctx, s, initial, snapshot); err != nil {
			return err
		}
		grants, err := listGrants(ctx, s, wildcardGrantsQuery(initial), initial)
		if err != nil {
			return err
		}
		if b.Grants, err = showGrants(ctx, s, grants, snapshot); err != nil {
			return err
		}
		b.rename(snapshot)
		for i := range b.Tables {
			if t := &b.Tables[i]; t.Rows > 0 {
				t.Moved = rowsName(i)
				table, rows := b.nameOf(*t), ident(snapshot, t.Moved)
				if err := s.exec(ctx, "CREATE TABLE "+rows+" LIKE "+ident(initial, table), t.insert(rows, initial, table)); err != nil {
					return fmt.Errorf("copying table %s: %w", ident(table), err)
				}
			}
		}
		return b.store(ctx, s)
	})
	return b, err
}

const anyIdentifier = `(?:` + quotedName + `|"(?:[^"\\]|\\.|"")*"|[\w$\x{80}-\x{FFFF}]+)`

// namePath matches a name with its qualifiers, of which it captures the first two
// and the dot between them. It also matches strings and comments, to skip them.
var namePath = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|/\*[^!M].*?\*/|(?:--\s|#)[^\n]*|` +
	`(` + anyIdentifier + `)(?:(\s*\.\s*)(` + anyIdentifier + `)(?:\s*\.\s*` + anyIdentifier + `)?)?`)

// rename changes the database that the blueprint's SQL refers to, to name. A
// template's name is random, so [blueprint.in] can replace it wherever it
// occurs. The initial database's name may be any word, so rename replaces it
// only where it qualifies one of the database's objects.
func (b *blueprint) rename(name string) {
	old := b.Template
	spells := func(written, name string) bool {
		return written == name || written == ident(name) || written == `"`+name+`"`
	}
	requalify := func(sql *string) {
		*sql = namePath.ReplaceAllStringFunc(*sql, func(path string) string {
			part := namePath.FindStringSubmatch(path)
			ours := func(o object) bool { return o.Name != "" && spells(strings.ToLower(part[3]), strings.ToLower(o.Name)) }
			if !spells(part[1], old) || !slices.ContainsFunc(b.Objects, ours) {
				return path
			}
			return ident(name) + path[len(part[1]):]
		})
	}
	b.Template = name
	b.Definitions[0].SQL = strings.Replace(b.Definitions[0].SQL, ident(old), ident(name), 1)
	for i := range b.Definitions {
		requalify(&b.Definitions[i].SQL)
	}
	for i := range b.Tables {
		requalify(&b.Tables[i].Create)
	}
}
