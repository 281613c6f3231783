package mysqlfamily

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	quotedName = "`(?:[^`]|``)+`"
	quotedText = `'(?:[^']|'')*'`
)

var (
	qualifiedName = regexp.MustCompile(quotedName + `\.` + quotedName)
	anyText       = regexp.MustCompile(quotedText)

	// columnLine splits a line of SHOW CREATE TABLE into the column's name and
	// type, the type's arguments, a collation that it inherits, what precedes a
	// literal default, that default, and the rest.
	columnLine = regexp.MustCompile(`^(  ` + quotedName + ` \w+)(\((?:` + quotedText + `|[\d,])*\))?( COLLATE \w+)?` +
		`(?:([\w ]* DEFAULT )(` + quotedText + `|0x[\dA-F]+|[\d.e+-]+))?(.*)$`)
)

// sampleTable is the name of a table that is made for an experiment, and then dropped.
const sampleTable = "zukhruf_sample"

// lossyKinds are the types whose members and defaults the server stores as
// values, and converts for SHOW CREATE, which can lose characters. Other
// defaults are stored as SQL.
var lossyKinds = []string{"char", "varchar", "binary", "varbinary", "enum", "set"}

// exactCreate turns the output of SHOW CREATE TABLE into a statement that
// creates an identical table. The output itself would not: a character outside
// the Basic Multilingual Plane is shown as "?", a FLOAT has only six digits,
// and an inherited collation would become the column's own.
func exactCreate(ctx context.Context, s session, database, name, shown string, columns []column) (string, error) {
	lines := strings.Split(shown, "\n")
	for i, line := range lines {
		part := columnLine.FindStringSubmatch(line)
		if part == nil || i > len(columns) || !strings.HasPrefix(line, "  "+ident(columns[i-1].name)) {
			continue
		}
		c, members, fallback := columns[i-1], part[2], part[5]
		if strings.Contains(members+fallback, "?") && slices.Contains(lossyKinds, c.kind) || c.kind == "float" && fallback != "" {
			var err error
			if members, fallback, err = sampleColumn(ctx, s, database, name, c, members, fallback); err != nil {
				return "", fmt.Errorf("column %s: %w", ident(c.name), err)
			}
		}
		lines[i] = part[1] + members + part[4] + fallback + part[6]
	}
	return strings.Join(lines, "\n"), nil
}

// sampleColumn learns a column's members and default by storing them in a
// temporary copy of it.
func sampleColumn(ctx context.Context, s session, database, name string, c column, members, fallback string) (string, string, error) {
	source, sample := ident(database, name), ident(database, sampleTable)
	values := []string{"(DEFAULT)"}
	if c.kind == "enum" || c.kind == "set" {
		for i := range len(anyText.FindAllString(members, -1)) {
			number := uint64(i + 1)
			if c.kind == "set" {
				number = 1 << i
			}
			values = append(values, fmt.Sprintf("(%d)", number))
		}
	}
	read := "CONVERT(" + ident(c.name) + " USING utf8mb4)"
	if c.kind == "float" || strings.HasSuffix(c.kind, "binary") {
		read = exactValue(c)
	}
	results, err := s.queries(ctx,
		"CREATE TEMPORARY TABLE "+sample+" CHARACTER SET utf8mb4 SELECT "+ident(c.name)+" FROM "+source+" LIMIT 0",
		"INSERT INTO "+sample+" VALUES "+strings.Join(values, ", "),
		"SELECT "+read+" FROM "+sample,
		"DROP TEMPORARY TABLE "+sample)
	if err != nil {
		return "", "", err
	}
	var texts []string
	for _, row := range results[0] {
		texts = append(texts, literal(row[0]))
	}
	if fallback != "" {
		fallback = texts[0]
	}
	if len(texts) > 1 {
		members = "(" + strings.Join(texts[1:], ",") + ")"
	}
	return members, fallback, nil
}

// exactValue returns an expression whose text is different for each of a
// column's values.
func exactValue(c column) string {
	switch c.kind {
	case "float", "double": // all digits, and the sign of a zero
		return ident(c.name) + " * 1e0"
	case "enum", "set": // the empty string can be a member, or stand for an invalid value
		return "CAST(" + ident(c.name) + " AS UNSIGNED)"
	default:
		return ident(c.name)
	}
}
