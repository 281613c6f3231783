package mysqlfamily

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
)

const fulltext = "FULLTEXT"

func hasFulltext(indexes []index) bool {
	return slices.ContainsFunc(indexes, func(x index) bool { return x.kind == fulltext })
}

// auxTable is the global variable that names the table whose FULLTEXT indexes
// information_schema shows. A process sets it only while it holds a lock of
// this name.
const auxTable = "innodb_ft_aux_table"

const defaultStopwords = "innodb_ft_enable_stopword = DEFAULT, innodb_ft_user_stopword_table = DEFAULT"

// indexEntries lists each word with its row and its position there. Rows are
// numbered in the order that they were indexed in. Deleted rows are still listed,
// and still count in a word's rank.
const indexEntries = `SELECT word, DENSE_RANK() OVER (ORDER BY doc_id), position FROM (
  SELECT CAST(word AS BINARY) AS word, doc_id, position FROM information_schema.innodb_ft_index_cache
  UNION SELECT CAST(word AS BINARY), doc_id, position FROM information_schema.innodb_ft_index_table) entries ORDER BY 2, 3, 1`

// readFulltext describes the FULLTEXT indexes of an InnoDB table, and returns the
// session settings under which a new table would get the same stopwords.
func readFulltext(ctx context.Context, s session, database, name string, t table, indexes []index) (state, stopwords string, err error) {
	search := func(words string) (searches []string) {
		for _, x := range indexes {
			if x.kind == fulltext {
				match := "MATCH (" + strings.Join(x.columns, ", ") + ") AGAINST (" + literal(words) + " IN BOOLEAN MODE)"
				searches = append(searches, "SELECT "+match+", "+t.Values+" FROM "+ident(database, name)+" WHERE "+match)
			}
		}
		return searches
	}
	// After a restart, the first search loads the index.
	if err := s.exec(ctx, search("zukhruf")...); err != nil {
		return "", "", err
	}
	if err := s.lock(ctx, ledger.NamePrefix+auxTable); err != nil {
		return "", "", err
	}
	config, initials := map[string]string{}, map[string]bool{}
	var entries digest
	err = s.scan(ctx, []string{
		"SET GLOBAL " + auxTable + " = " + literal(fileName(database)+"/"+fileName(name)),
		"SELECT * FROM information_schema.innodb_ft_config", indexEntries,
	}, func(result int, row []sql.RawBytes) {
		if result == 0 {
			config[string(row[0])] = string(row[1])
			return
		}
		entries.add(result, row)
		if r, _ := utf8.DecodeRune(row[0]); unicode.IsLetter(r) || unicode.IsDigit(r) {
			initials[string(r)+"*"] = true
		}
	})
	err = errors.Join(err, s.exec(ctx, "SET GLOBAL "+auxTable+" = DEFAULT", "DO RELEASE_LOCK("+literal(ledger.NamePrefix+auxTable)+")"))
	if err != nil {
		return "", "", err
	}
	ties, err := digestTies(ctx, s, search(strings.Join(slices.Sorted(maps.Keys(initials)), " ")))

	enabled, list := cmp.Or(config["use_stopword"], "1"), config["stopword_table_name"]
	stopwords = "innodb_ft_enable_stopword = " + enabled
	// The copies cannot use a stopword table that is inside a template.
	if list != "" && !strings.HasPrefix(list, ledger.NamePrefix) {
		stopwords += ", innodb_ft_user_stopword_table = " + literal(list)
	}
	return fmt.Sprintf("stopwords %s %q, words %.8x, order %.8x", enabled, list, entries.sum(), ties), stopwords, err
}

// digestTies digests the order in which searches return rows of equal rank, which
// is the order that they were indexed in. The rank is the first column. Its value
// is left out, because it depends on an estimate of the table's size.
func digestTies(ctx context.Context, s session, searches []string) ([sha256.Size]byte, error) {
	byRank := map[string]*digest{}
	err := s.scan(ctx, searches, func(result int, row []sql.RawBytes) {
		rank := fmt.Sprint(result, " ", string(row[0]))
		if byRank[rank] == nil {
			byRank[rank] = new(digest)
		}
		byRank[rank].add(result, row[1:])
	})
	var sums []string
	for _, rows := range byRank {
		if sum := rows.sum(); rows.rows > 1 {
			sums = append(sums, string(sum[:]))
		}
	}
	slices.Sort(sums)
	return sha256.Sum256([]byte(strings.Join(sums, ""))), err
}

var notInFileName = regexp.MustCompile(`\W`)

// fileName encodes a name as InnoDB does in file names. The server has shorter
// codes for some accented letters, and refuses a name in which this function
// has used the long code for one.
func fileName(name string) string {
	return notInFileName.ReplaceAllStringFunc(name, func(c string) string { return fmt.Sprintf("@%04x", []rune(c)[0]) })
}

// withStopwords surrounds a statement that rebuilds the table's indexes with
// its stopword settings.
func (t table) withStopwords(statement string) []string {
	if t.Stopwords == "" {
		return []string{statement}
	}
	return []string{"SET " + t.Stopwords, statement, "SET " + defaultStopwords}
}
