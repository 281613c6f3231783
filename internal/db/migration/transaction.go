package migration

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// A policy is which of a script's statements share a transaction.
type policy int

const (
	// never leaves each statement to commit by itself.
	never policy = iota
	// perRun gives a transaction to each run of statements that change rows,
	// which makes seed rows fast. It holds no locks from one DDL statement to the
	// next, so a dump may have any number of tables.
	perRun
	// perFile is what migration tools do.
	perFile
)

func (s *script) policy(syntax sqlscript.Syntax) policy {
	switch {
	case s.noTransaction, syntax == sqlscript.SQLServer, syntax == sqlscript.ClickHouse:
		return never
	case s.count == 1 && syntax != sqlscript.SQLite:
		// It can be a block of several. Postgres makes that a transaction, and SQLite does not.
		return never
	case syntax == sqlscript.MySQL, syntax == sqlscript.DuckDB:
		// MySQL commits at each DDL statement. DuckDB defers nothing to a commit,
		// and refuses some DDL after changes in the same transaction.
		return perRun
	case syntax == sqlscript.Postgres && s.tool == unknownTool && !s.needTransaction:
		return perRun
	default:
		return perFile
	}
}

// An effect is how a statement bears on the transaction around it.
type effect int

const (
	other       effect = iota
	changesRows        // or otherwise belongs with such statements
	standsAlone        // it fails, or does nothing, inside a transaction
	begins
	ends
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

	// A new enum value is here because it cannot be used before its commit.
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
		return other
	case continuing.MatchString(words):
		return changesRows
	case beginning.MatchString(words):
		return begins
	case ending.MatchString(words):
		return ends
	case syntax == sqlscript.Postgres && (aloneInPostgres.MatchString(words) || verb == "DO" && commitInBody.MatchString(sql)),
		syntax == sqlscript.SQLite && aloneInSQLite.MatchString(words):
		return standsAlone
	default:
		return other
	}
}

// effectOfBlock is the effect of statements that are sent together.
func effectOfBlock(syntax sqlscript.Syntax, sql string) effect {
	result := other
	for st := range (sqlscript.Script{Syntax: syntax, Text: sql}).Statements() {
		switch e := effectOf(syntax, verbOf(syntax, st.SQL), st.SQL); {
		case e == ends && result == begins:
			result = standsAlone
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
