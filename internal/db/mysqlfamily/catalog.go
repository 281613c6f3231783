package mysqlfamily

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The kinds of object that need special handling, as SHOW CREATE spells them.
const (
	kindDatabase = "DATABASE"
	kindTable    = "TABLE"
	kindSequence = "SEQUENCE"
	kindView     = "VIEW"
	kindTrigger  = "TRIGGER"
	kindEvent    = "EVENT"
	kindLibrary  = "LIBRARY"
)

// An object is a database, or anything in one that SHOW CREATE can show.
type object struct {
	Kind, Name string
	Table      string // for a trigger, the table that it is on
}

// A definition is what SHOW CREATE says about an object.
type definition struct {
	SQL      string // for a table, without its counter
	Settings string // the session variables that a view or a program was created under
	// Collation is the database's default collation when a program was created.
	// The program's parameters and variables keep it.
	Collation string
	// Columns lists a view's columns. On MySQL they depend on whether the view was
	// created in strict mode.
	Columns string
	Counter uint64 // a table's next AUTO_INCREMENT value, or 0 if that is 1
}

// listObjects returns the database itself and then its objects, in an order
// that is the same for equal databases. Triggers are in the order in which they
// fire.
func listObjects(ctx context.Context, s session, name string) ([]object, error) {
	in := literal(name)
	results, err := s.queries(ctx,
		"SHOW FULL TABLES FROM "+ident(name),
		"SELECT routine_type, routine_name FROM information_schema.routines WHERE routine_schema = "+in+
			" /*!90200 UNION ALL SELECT 'LIBRARY', library_name FROM information_schema.libraries WHERE library_schema = "+in+" */",
		"SELECT 'EVENT', event_name FROM information_schema.events WHERE event_schema = "+in,
		"SELECT trigger_name, event_object_table FROM information_schema.triggers WHERE event_object_schema = "+in+
			" ORDER BY CAST(event_object_table AS BINARY), event_manipulation, action_timing, action_order")
	if err != nil {
		return nil, err
	}
	var objects []object
	for _, row := range results[0] {
		kind := row[1]
		if kind != kindView && kind != kindSequence {
			kind = kindTable
		}
		objects = append(objects, object{Kind: kind, Name: row[0]})
	}
	for _, row := range slices.Concat(results[1], results[2]) {
		objects = append(objects, object{Kind: row[0], Name: row[1]})
	}
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.Kind+"\x00"+a.Name, b.Kind+"\x00"+b.Name) })
	for _, row := range results[3] {
		objects = append(objects, object{Kind: kindTrigger, Name: row[0], Table: row[1]})
	}
	return slices.Insert(objects, 0, object{Kind: kindDatabase}), nil
}

// showObjects returns the definition of each object of the database.
func showObjects(ctx context.Context, s session, name string, objects []object) ([]definition, error) {
	statements := make([]string, len(objects))
	for i, o := range objects {
		target := ident(name, o.Name)
		if o.Kind == kindDatabase {
			target = ident(name)
		}
		statements[i] = "SHOW CREATE " + o.Kind + " " + target
	}
	for _, o := range objects {
		if o.Kind == kindView {
			statements = append(statements, viewColumns(name, o.Name))
		}
	}
	results, err := s.queries(ctx, statements...)
	if err != nil {
		return nil, err
	}
	columns := results[len(objects):]
	definitions := make([]definition, len(objects))
	for i, o := range objects {
		if len(results[i]) == 1 {
			definitions[i] = readDefinition(o.Kind, results[i][0])
		}
		if o.Kind == kindView {
			definitions[i].Columns, columns = fmt.Sprint(columns[0]), columns[1:]
		}
		if definitions[i].SQL == "" {
			return nil, fmt.Errorf("the server hides the definition of %s %s", strings.ToLower(o.Kind), ident(o.Name))
		}
	}
	return definitions, nil
}

func viewColumns(database, view string) string {
	return "SELECT column_name, column_type, is_nullable, collation_name FROM information_schema.columns" +
		" WHERE table_schema = " + literal(database) + " AND table_name = " + literal(view) + " ORDER BY ordinal_position"
}

func readDefinition(kind string, row []string) definition {
	encoding := func(client, connection string) string {
		return "character_set_client = " + literal(client) + ", collation_connection = " + literal(connection)
	}
	switch kind {
	case kindDatabase, kindSequence:
		return definition{SQL: row[1]}
	case kindTable:
		return splitCounter(row[1])
	case kindView:
		return definition{SQL: row[1], Settings: encoding(row[2], row[3])}
	case kindLibrary:
		return definition{SQL: row[2], Settings: "sql_mode = " + literal(row[1])}
	case kindEvent:
		return definition{SQL: row[3], Settings: encoding(row[4], row[5]) + ", sql_mode = " + literal(row[1]) + ", time_zone = " + literal(row[2]), Collation: row[6]}
	default:
		return definition{SQL: row[2], Settings: encoding(row[3], row[4]) + ", sql_mode = " + literal(row[1]), Collation: row[5]}
	}
}

// tableOptions matches from the end of a table's columns to its counter. A
// newline in a comment or a default is shown escaped, so neither can match.
var tableOptions = regexp.MustCompile(`^\n\).*? ENGINE=(\w+)(?: AUTO_INCREMENT=(\d+))?`)

// locateOptions returns where in a table's definition its engine starts and
// ends, and where its counter ends.
func locateOptions(create string) (start, end, counterEnd int) {
	offset := max(strings.Index(create, "\n)"), 0)
	match := tableOptions.FindStringSubmatchIndex(create[offset:])
	if match == nil {
		return len(create), len(create), len(create)
	}
	return offset + match[2], offset + match[3], offset + match[1]
}

const counterOption = " AUTO_INCREMENT="

func splitCounter(create string) definition {
	_, end, counterEnd := locateOptions(create)
	counter, _ := strconv.ParseUint(strings.TrimPrefix(create[end:counterEnd], counterOption), 10, 64)
	return definition{SQL: create[:end] + create[counterEnd:], Counter: counter}
}

func withCounter(create string, counter uint64) string {
	if counter == 0 {
		return create
	}
	_, end, _ := locateOptions(create)
	return create[:end] + counterOption + strconv.FormatUint(counter, 10) + create[end:]
}

func engineOf(create string) string {
	start, end, _ := locateOptions(create)
	return strings.ToLower(create[start:end])
}
