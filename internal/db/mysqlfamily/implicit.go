package mysqlfamily

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// If a table has no index that suits a foreign key, the server creates one.
// Such an implicit key disappears when a later index suits the foreign key.
// SHOW CREATE TABLE lists it like any other key, so a copy made from that
// output would keep both.

const columnList = `\((` + quotedName + `(?:, ?` + quotedName + `)*)\)`

var (
	anyName    = regexp.MustCompile(quotedName)
	plainKey   = regexp.MustCompile(`^KEY (` + quotedName + `) ` + columnList + `$`)
	foreignKey = regexp.MustCompile(`^CONSTRAINT (` + quotedName + `) (FOREIGN KEY ` + columnList + ` .*)$`)
)

const clauseSeparator = ",\n  "

// splitClauses cuts a CREATE TABLE into its columns, keys and constraints, and
// the text before and after them.
func splitClauses(create string) (head string, clauses []string, tail string) {
	start, end := strings.Index(create, "(\n  ")+len("(\n  "), strings.Index(create, "\n)")
	return create[:start], strings.Split(create[start:end], clauseSeparator), create[end:]
}

// findImplicitKeys returns the clauses of shown that are implicit keys. It adds
// a duplicate of each key to an empty copy of the table, and sees which of the
// original keys disappear.
func findImplicitKeys(ctx context.Context, s session, source, scratch, shown string) ([]string, error) {
	_, clauses, _ := splitClauses(shown)
	var keys, duplicates []string
	for i, clause := range clauses {
		if key := plainKey.FindStringSubmatch(clause); key != nil {
			keys = append(keys, clause)
			duplicates = append(duplicates, "ADD KEY zukhruf_"+strconv.Itoa(i)+" ("+key[2]+")")
		}
	}
	if len(keys) == 0 {
		return nil, nil
	}
	sample := ident(scratch, sampleTable)
	experiment := func(kind string) ([][]string, error) {
		rows, err := s.query(ctx, "CREATE "+kind+" "+sample+" LIKE "+source+";\n"+
			"ALTER TABLE "+sample+" "+strings.Join(duplicates, ", ")+";\nSHOW CREATE TABLE "+sample)
		if dropErr := s.exec(ctx, "DROP "+kind+" IF EXISTS "+sample); dropErr != nil {
			return nil, dropErr
		}
		return rows, err
	}
	// A temporary table is much quicker, but cannot have some options and indexes.
	rows, err := experiment("TEMPORARY TABLE")
	if isServerError(err) {
		rows, err = experiment("TABLE")
	}
	if err != nil {
		return nil, err
	}
	_, left, _ := splitClauses(rows[0][1])
	return slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(left, key) }), nil
}

// withImplicitKeys rewrites the CREATE TABLE of the table name so that the
// server makes the given keys implicitly. Each key's clause is replaced by a
// foreign key whose implicit key gets the same name. If the table has no such
// foreign key, a temporary one is added, and the ALTER TABLE clauses in finish
// drop it again.
func withImplicitKeys(create, name string, implicit []string) (rewritten, finish string) {
	if len(implicit) == 0 {
		return create, ""
	}
	head, clauses, tail := splitClauses(create)
	var foreignKeys, drops []string
	clauses = slices.DeleteFunc(clauses, func(clause string) bool {
		found := foreignKey.MatchString(clause)
		if found {
			foreignKeys = append(foreignKeys, clause)
		}
		return found
	})
	first, unnamed := slices.Index(clauses, implicit[0]), 0
	for _, clause := range implicit {
		key := plainKey.FindStringSubmatch(clause)
		keyName, columns := key[1], anyName.FindAllString(key[2], -1)
		// take removes the foreign key with that name on the key's columns, and
		// returns it without its name.
		take := func(constraint string) string {
			for i, clause := range foreignKeys {
				if part := foreignKey.FindStringSubmatch(clause); part[1] == constraint && slices.Equal(anyName.FindAllString(part[3], -1), columns) {
					foreignKeys = slices.Delete(foreignKeys, i, i+1)
					return part[2]
				}
			}
			return ""
		}
		place := &clauses[slices.Index(clauses, clause)]
		// A foreign key with no name is numbered, and its index is named after its first column.
		if keyName == columns[0] {
			if *place = take(ident(name + "_ibfk_" + strconv.Itoa(unnamed+1))); *place != "" {
				unnamed++
				continue
			}
		}
		rest := take(keyName)
		if rest == "" {
			rest = "FOREIGN KEY (" + key[2] + ") REFERENCES " + sampleTable + " (" + key[2] + ")"
			drops = append(drops, "DROP FOREIGN KEY "+keyName)
		}
		*place = "CONSTRAINT " + keyName + " " + rest
	}
	// Of two foreign keys on the same columns, the later one names the index.
	clauses = slices.Insert(clauses, first, foreignKeys...)
	return head + strings.Join(clauses, clauseSeparator) + tail, strings.Join(drops, ", ")
}
