package sqlscript_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

func TestAnyMixOfStatementsAndCommentsSplitsIntoThoseStatements(t *testing.T) {
	t.Parallel()
	fillers := []string{"", " ", "\n", "\r\n", "\t", "-- it's; \"a\n", "/* ';\nGO\n */", "--\n"}
	for syntax, statements := range unsplittable {
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 0))
			var text strings.Builder
			fill := func() {
				for range random.IntN(3) {
					text.WriteString(fillers[random.IntN(len(fillers))])
				}
			}
			var want []sqlscript.Statement
			for range random.IntN(8) {
				fill()
				s := sqlscript.Statement{Line: 1 + strings.Count(text.String(), "\n"), SQL: statements[random.IntN(len(statements))]}
				want = append(want, s)
				text.WriteString(s.SQL)
				fill()
				text.WriteString(terminator(syntax))
			}
			fill()
			got, err := split(sqlscript.Script{Syntax: syntax, Text: text.String()})
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Fatalf("syntax %d, seed %d: %v\n%s\n%s", syntax, seed, err, text.String(), diff)
			}
		}
	}
}

// FuzzStatements requires that statements are pieces of the script, in order and
// at their lines, and that an error is at a line of the script.
func FuzzStatements(f *testing.F) {
	for syntax, statements := range unsplittable {
		f.Add(uint8(syntax-1), uint8(0), strings.Join(statements, terminator(syntax)))
	}
	f.Add(uint8(0), uint8(0), "\\restrict k\nCOPY t FROM stdin;\n1\n\\.\nSELECT 1")
	f.Add(uint8(1), uint8(2), "DELIMITER $$\na;b$$\nDELIMITER ;\n/*!1 c */;")
	f.Add(uint8(2), uint8(1), "a;\nb\nGO 2\n")
	f.Fuzz(func(t *testing.T, syntax, form uint8, text string) {
		script := sqlscript.Script{Syntax: sqlscript.Syntax(syntax%6 + 1), Form: sqlscript.Form(form % 3), Text: text}
		lineStarts := []int{0}
		for line := range strings.Lines(text) {
			lineStarts = append(lineStarts, lineStarts[len(lineStarts)-1]+len(line))
		}
		var previous sqlscript.Statement
		for s, err := range script.Statements() {
			if err != nil {
				if refused, ok := errors.AsType[*sqlscript.Error](err); !ok || refused.Line < 1 || refused.Line >= len(lineStarts) {
					t.Fatalf("the error is at no line of the script: %v", err)
				}
				return
			}
			if s == previous {
				continue
			}
			at := strings.Index(text[lineStarts[s.Line-1]:], s.SQL)
			if s.SQL == "" || s.Line < previous.Line || at < 0 || lineStarts[s.Line-1]+at >= lineStarts[s.Line] {
				t.Fatalf("%q does not start at line %d", s.SQL, s.Line)
			}
			previous = s
		}
	})
}

// BenchmarkStatements shows that time is linear: each shape's MB/s is the same
// at both sizes.
func BenchmarkStatements(b *testing.B) {
	for _, shape := range []struct {
		name        string
		syntax      sqlscript.Syntax
		first, unit string
	}{
		{"inserts", sqlscript.Postgres, "", "INSERT INTO t (a, b) VALUES (1, 'some text; here');\n"},
		{"one line", sqlscript.MySQL, "", "a;"},
		{"dollars", sqlscript.Postgres, "", "$a $b "},
		{"copy", sqlscript.Postgres, "COPY t FROM stdin;\n", "1\tsome text\n"},
		{"open blocks", sqlscript.MySQL, "CREATE PROCEDURE p() ", "BEGIN IF CASE ( ) ; "},
		{"go", sqlscript.SQLServer, "", "go go go; "},
	} {
		for _, size := range []int{1 << 16, 1 << 23} {
			script := sqlscript.Script{Syntax: shape.syntax, Text: shape.first + strings.Repeat(shape.unit, size/len(shape.unit))}
			b.Run(fmt.Sprintf("%s/%dKiB", shape.name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(script.Text)))
				b.ReportAllocs()
				for b.Loop() {
					for _, err := range script.Statements() {
						if err != nil {
							b.Fatal(err)
						}
					}
				}
			})
		}
	}
}
