package migration

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A txPolicy says which of a script's statements share a transaction.
type txPolicy int

const (
	// autocommit leaves each statement to commit by itself.
	autocommit txPolicy = iota
	// perRowChanges gives a transaction to each series of statements that change
	// rows, which makes seed rows fast. It holds no locks from one DDL statement
	// to the next, so a dump may have any number of tables.
	perRowChanges
	// perFile gives each file one transaction, as migration tools do.
	perFile
)

func (s *script) policy(syntax sqlscript.Syntax) txPolicy {
	switch {
	case s.noTransaction, syntax == sqlscript.SQLServer, syntax == sqlscript.ClickHouse:
		return autocommit
	case s.count == 1 && syntax != sqlscript.SQLite:
		// The one statement may be a block of several. Postgres runs a block in a
		// transaction by itself, and SQLite does not.
		return autocommit
	case syntax == sqlscript.MySQL, syntax == sqlscript.DuckDB:
		// MySQL commits at each DDL statement. DuckDB defers nothing to a commit,
		// and refuses some DDL after changes in the same transaction.
		return perRowChanges
	case syntax == sqlscript.Postgres && s.tool == unknownTool && !s.needTransaction:
		return perRowChanges
	default:
		return perFile
	}
}

// An effect is how a statement relates to the transaction around it.
type effect int

const (
	noEffect    effect = iota
	changesRows        // or must share a transaction with statements that do
	outsideTx          // it fails, or does nothing, inside a transaction
	beginsTx
	endsTx
)

func verbOf(syntax sqlscript.Syntax, sql string) string {
	for word := range sqlscript.Words(syntax, sql) {
		return word
	}
	return ""
}

// opening returns a statement's first words, each followed by a space.
func opening(syntax sqlscript.Syntax, sql string) string {
	var words strings.Builder
	count := 0
	for word := range sqlscript.Words(syntax, sql) {
		words.WriteString(word + " ")
		if count++; count == 16 {
			break
		}
	}
	return words.String()
}

var (
	beginning = regexp.MustCompile(`^(?:BEGIN|START TRANSACTION) `)
	ending    = regexp.MustCompile(`^(?:COMMIT|END|ABORT|ROLLBACK) `)
	// These need the transaction, and leave it open.
	continuing = regexp.MustCompile(`^(?:SAVEPOINT|RELEASE|ROLLBACK (?:\w+ )?TO|\w+ (?:\w+ )?AND CHAIN) `)

	// ALTER TYPE … ADD VALUE is listed because the new value cannot be used before
	// it is committed.
	aloneInPostgres = regexp.MustCompile(`^(?:(?:CREATE (?:UNIQUE )?INDEX|DROP INDEX|ALTER TABLE .*DETACH PARTITION(?: \S+)*) CONCURRENTLY|` +
		`REINDEX|VACUUM|CLUSTER|DISCARD ALL|ALTER SYSTEM|(?:CREATE|ALTER|DROP) (?:DATABASE|TABLESPACE|SUBSCRIPTION)|ALTER TYPE .*ADD VALUE) `)
	aloneInSQLite     = regexp.MustCompile(`^(?:VACUUM|ATTACH|DETACH|PRAGMA (?:\w+ )?(?:FOREIGN_KEYS|JOURNAL_MODE|SYNCHRONOUS|TEMP_STORE|WAL_CHECKPOINT|AUTO_VACUUM|PAGE_SIZE)) `)
	foreignKeysPragma = regexp.MustCompile(`^PRAGMA (?:\w+ )?FOREIGN_KEYS `)
	commitInBody      = regexp.MustCompile(`(?i)\bCOMMIT\s*;`)

	onlyInTransaction = regexp.MustCompile(`^(?:SET (?:LOCAL|CONSTRAINTS|TRANSACTION)|LOCK|SAVEPOINT|DECLARE) `)
	untilCommit       = regexp.MustCompile(`(?i)\bON\s+COMMIT\s+(?:DROP|DELETE)\b`)
)

func effectOf(syntax sqlscript.Syntax, verb, sql string) effect {
	// Within a transaction, DuckDB's foreign keys still see deleted rows.
	if verb == "INSERT" || syntax != sqlscript.DuckDB && slices.Contains([]string{"REPLACE", "UPDATE", "DELETE", "MERGE", "COPY", "WITH", "SELECT"}, verb) {
		return changesRows
	}
	switch words := opening(syntax, sql); {
	case syntax == sqlscript.SQLServer, syntax == sqlscript.ClickHouse, strings.HasPrefix(words, "BEGIN NOT ATOMIC "):
		return noEffect
	case continuing.MatchString(words):
		return changesRows
	case beginning.MatchString(words):
		return beginsTx
	case ending.MatchString(words):
		return endsTx
	case syntax == sqlscript.Postgres && (aloneInPostgres.MatchString(words) || verb == "DO" && commitInBody.MatchString(sql)),
		syntax == sqlscript.SQLite && aloneInSQLite.MatchString(words):
		return outsideTx
	default:
		return noEffect
	}
}

// effectOfBlock is the effect of statements that are sent together.
func effectOfBlock(syntax sqlscript.Syntax, sql string) effect {
	result := noEffect
	for st := range (sqlscript.Script{Syntax: syntax, Text: sql}).Statements() {
		switch e := effectOf(syntax, verbOf(syntax, st.SQL), st.SQL); {
		case e == endsTx && result == beginsTx:
			result = outsideTx
		case e > changesRows:
			result = e
		}
	}
	return result
}

// needsTransaction reports whether a statement shows that its file was written
// for a tool that gives each file a transaction.
func needsTransaction(syntax sqlscript.Syntax, verb, sql string) bool {
	switch verb {
	case "SET", "LOCK", "SAVEPOINT", "DECLARE":
		return onlyInTransaction.MatchString(opening(syntax, sql))
	case "CREATE":
		return strings.Contains(opening(syntax, sql), " TEMP") && untilCommit.MatchString(sql)
	default:
		return false
	}
}

func mentionsTransaction(batch string) bool {
	for word := range sqlscript.Words(sqlscript.SQLServer, batch) {
		if word == "TRAN" || word == "TRANSACTION" || word == "IMPLICIT_TRANSACTIONS" {
			return true
		}
	}
	return false
}
