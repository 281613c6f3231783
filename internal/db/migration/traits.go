package migration

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
)

// traits is a set of things that a script may do, which decide whether the rest of its
// plan can be applied in another session, to a copy of the database. They are found
// in the text, bodies and strings included. A false match costs only time.
type traits uint

const (
	// leavesSession is state that stays in the session and that we cannot replay, such
	// as a computed setting.
	leavesSession traits = 1 << iota
	// definesSessionChange is an object that may leave such state whenever it is used.
	definesSessionChange
	// readsSession is a use of what any earlier statement leaves, such as the last id.
	readsSession
	endsSession
	namesVersionTable
	// storesName is a use of the database's name that may put it into a row or into
	// another object's name, where a copy would keep the original's.
	storesName
	// setsNamedDatabase is a setting for a database that the script names. A copy gets
	// those of the server's first database, which the original did not have.
	setsNamedDatabase
	switchesDatabase
	runsCode
	// storesTime is a statement that may write the current time into rows.
	storesTime
)

// then returns the traits of t followed by next.
func (t traits) then(next traits) traits {
	if next&endsSession != 0 {
		return (t | next) &^ (leavesSession | endsSession)
	}
	return t | next
}

// sessionRules finds traits in the lower-case statements of one syntax.
type sessionRules struct {
	// setting matches a statement that gives the session the same state whenever it is
	// run, unless unrepeatable matches it too.
	setting, unrepeatable *regexp.Regexp
	// transient matches what looks like session state, but ends with its transaction or
	// changes no result. It is removed before leaves is tried.
	transient *regexp.Regexp
	// named matches the making of state that only a statement with its name can notice,
	// such as a temporary table. One of its groups is the name.
	named  *regexp.Regexp
	leaves *regexp.Regexp
	// definition matches a statement whose effect on a session comes later.
	definition *regexp.Regexp
	reads      *regexp.Regexp
	ownName    *regexp.Regexp
	// inRows has a part of everything that these can match in an INSERT. It saves
	// running them on seed rows.
	inRows []string
}

var sessionRulesOf = map[sqlscript.Syntax]*sessionRules{
	sqlscript.Postgres: {
		setting:      regexp.MustCompile(`^(?:re)?set\s`),
		unrepeatable: regexp.MustCompile(`^set\s+(?:(?:local|constraints|transaction)\s|(?:session\s+)?seed\b)`),
		transient: regexp.MustCompile(`\bset\s+(?:local\s+\w+(?:\s|=)|constraints\s|transaction\s)|\bset_config\s*\(\s*'\w+'[^;()]*,\s*true\s*\)` +
			`|\btemp(?:orary)?\s+table\b[^;]*\bon\s+commit\s+drop\b|\bsearch_path\b[^;$]*\bpg_temp\b[^.]`),
		named: regexp.MustCompile(`\btemp(?:orary)?\s+(?:table|view|sequence)\s+(?:if\s+not\s+exists\s+)?"?(\w+)"?[\s(]|^prepare\s+(\w+)`),
		leaves: regexp.MustCompile(`(?:^|[;'$]|\b(?:begin|then|else|loop)\s|--.*\n|\*/)\s*(?:(?:re)?set\s+(?:[\w."]+\s*(?:=|to\b|;)|(?:local|session|role|schema|time|names|xml)\b)|prepare\s|load\s|discard\s)|^(?:rollback|abort)\b` +
			`|\b(?:set_config|setseed|dblink_connect\w*|set_limit)\b|\btemp(?:orary)?\s+(?:table|view|sequence|recursive)\b|\binto\s+temp|\bpg_temp\b|\bwith\s+hold\b` +
			`|\bcache\s+(?:[2-9]|\d\d)|\bupdate\s+(?:pg_catalog\.)?pg_settings\b` +
			`|\bpostgis_(?:topology|tiger_geocoder)\b`), // these extensions alter the database's search path
		definition: regexp.MustCompile(`\bcreate\s+(?:or\s+replace\s+)?(?:function|procedure|view|rule)\b|\bcache\s+\d|\bdefault\s[^,]*\bset_config\b`),
		reads:      regexp.MustCompile(`\b(?:currval|lastval)\b`),
		ownName:    regexp.MustCompile(`\bcurrent_(?:database|catalog)\b|\b\w+_catalog\s*(?:,|\bfrom\b)|\bcatalog_name\b`),
		inRows:     []string{"set_", "setseed", "dblink", "currval", "lastval", "current_", "catalog", "now", "time"},
	},
	sqlscript.MySQL: {
		setting: regexp.MustCompile(`^(?:/\*m?!\d*\s*)?set\s`),
		unrepeatable: regexp.MustCompile(`\(|\b(?:global|persist\w*|password|role|statement|transaction|autocommit|timestamp|localtime\w*|(?:current|utc)_\w+|next|previous|` +
			`\w*insert_id|identity|rand_seed\d|\w+_count|\w+_database)\b`),
		transient: regexp.MustCompile(`^(?:/\*m?!\d*\s*)?set\s+(?:password|default\s+role)\b`),
		named: regexp.MustCompile(`\btemporary\s+table\s+(?:if\s+(?:not\s+)?exists\s+)?\x60?(\w+)\x60?(?:[\s(]|$)|\bprepare\s+(\w+)` +
			`|(?:^set|\binto|,)\s*@(\w+)(?:[\s:=]|$)|@(\w+)\s*:=`),
		leaves: regexp.MustCompile(`^(?:/\*m?!\d*\s*)?(?:set|call|handler|xa|begin\s+not|if|alter\s+(?:database|schema))\b` +
			`|(?:\bset|\binto|,)\s*@|@[\w$.]+\W?\s*:=|\bset\s+(?:session|local|names)\b|\btemporary\s+(?:table|sequence)\b|\bprepare\s` +
			`|(?:\bset\s|,)\s*(?:sql_\w+|\w+_checks|time_zone|auto_increment_\w+|session\s+\w+)\s*=`),
		definition: regexp.MustCompile(`^(?:/\*m?!\d*\s*)?create\b[^(]*\b(?:function|trigger|procedure)\b`),
		reads:      regexp.MustCompile(`\b(?:last_insert_id|row_count|found_rows|lastval|currval|previous\s+value)\b|@@(?:\w+\.)?(?:identity|warning_count|error_count)\b`),
		ownName:    regexp.MustCompile(`\b(?:database|schema)\s*\(\s*\)`),
		inRows:     []string{":=", "last_insert_id", "row_count", "found_rows", "lastval", "currval", "previous", "@@", "database", "schema", "now", "time", "date"},
	},
}

var (
	// databaseSetting matches a change to the settings with which a session of ours starts.
	// The next file does not see it, but a new session would.
	databaseSetting = regexp.MustCompile(`\balter\s+(?:database|role|user|system)\b[^;]*\b(?:re)?set\b`)
	// roleSetting matches such a change for a role that the script names. It matters only
	// if that is the role that applies the schema.
	roleSetting         = regexp.MustCompile(`\balter\s+(?:role|user)\s+"?(\w+)"?\s[^;]*\b(?:re)?set\b`)
	usualAdministrators = []string{"all", "current_user", "current_role", "session_user", "postgres"}
	namedSetting        = regexp.MustCompile(`\b(?:alter|in)\s+database\s+"?([\w-]+)"?\s+(?:re)?set\b`)
	// nameOfObject matches the places where the database's own name only selects the
	// database, as in GRANT … ON DATABASE %I and WHERE table_schema = DATABASE().
	nameOfObject = regexp.MustCompile(`\b(?:alter|on|in)\s+database\b|\b(?:datname|\w+_(?:schema|catalog))\W?\s*=\s*(?:\(\s*select\s+)?(?:current_database|database|schema)\s*\(`)
)

// clock matches a reading of the current time in any syntax.
var clock = regexp.MustCompile(`\b(?:now|sysdate|curdate|curtime|(?:clock|statement|transaction|unix)_timestamp)\s*\(|'now'` +
	`|\b(?:(?:current|utc)_(?:date|time|timestamp)|localtime|localtimestamp)\b`)

// standInName is the database's name while a plan is only being inspected.
const standInName = "zukhruf_test"

// inspect fills in what the script may do.
func (u *unit) inspect(s *script, syntax sqlscript.Syntax) error {
	rules := sessionRulesOf[syntax]
	if rules == nil {
		u.traits = leavesSession // so a prefix ends only where a step does
	}
	if s.tableUse != unmentioned {
		u.traits |= namesVersionTable
	}
	for st, err := range s.split(syntax) {
		switch {
		case err != nil:
			return err
		case st.SwitchesTo != "":
			u.traits |= switchesDatabase | leavesSession
		case rules != nil && st.SQL != dumpPreamble:
			u.inspectStatement(rules, strings.ToLower(st.SQL))
		}
	}
	if s.endsSession {
		u.traits |= endsSession
	}
	return nil
}

func (u *unit) inspectStatement(r *sessionRules, sql string) {
	if strings.HasPrefix(sql, "insert") && !slices.ContainsFunc(r.inRows, func(part string) bool { return strings.Contains(sql, part) }) {
		return
	}
	replays, defines := r.replays(sql), r.definition.MatchString(sql)
	if replays || defines {
		u.runsLater = append(u.runsLater, sql)
	}
	if replays {
		return
	}
	u.traits |= r.traitsBesideSession(sql)
	if !r.leaves.MatchString(sql) {
		return
	}
	sql = r.transient.ReplaceAllString(sql, " x ")
	if defines && r.leaves.MatchString(sql) {
		u.traits |= definesSessionChange
	}
	for _, m := range r.named.FindAllStringSubmatch(sql, -1) {
		u.names = append(u.names, strings.Join(m[1:], ""))
	}
	if r.leaves.MatchString(r.named.ReplaceAllString(sql, " x ")) {
		u.traits |= leavesSession
	}
}

// traitsBesideSession returns a statement's traits, apart from the state that it leaves in its session.
func (r *sessionRules) traitsBesideSession(sql string) (t traits) {
	if changes := databaseSetting.FindAllString(sql, -1); changes != nil {
		// replaySettings checks the other roles, since it knows the administrator.
		others := slices.DeleteFunc(rolesWithSettings(sql), func(role string) bool { return slices.Contains(usualAdministrators, role) })
		if len(others) < len(changes) {
			t |= leavesSession
		}
		if m := namedSetting.FindStringSubmatch(sql); m != nil && m[1] != standInName {
			t |= setsNamedDatabase
		}
	}
	if r.reads.MatchString(sql) {
		t |= readsSession
	}
	if !strings.HasPrefix(sql, "create") && !strings.HasPrefix(sql, "alter") && clock.MatchString(sql) {
		t |= storesTime
	}
	if uses := r.ownName.FindAllString(sql, -1); uses != nil && len(uses) > len(nameOfObject.FindAllString(sql, -1)) {
		t |= storesName
	}
	return t
}

func rolesWithSettings(sql string) (roles []string) {
	for _, m := range roleSetting.FindAllStringSubmatch(sql, -1) {
		roles = append(roles, m[1])
	}
	return roles
}

// replays reports whether a statement only changes a setting, in a way that can be repeated.
func (r *sessionRules) replays(sql string) bool {
	return r.setting.MatchString(sql) && !r.unrepeatable.MatchString(sql)
}

// replaySettings gives the session the settings that it would have after running scripts
// as user.
func (s *session) replaySettings(ctx context.Context, scripts []script, user string) error {
	var statements []string
	for _, script := range scripts {
		save, restore := script.restoration(s.Syntax)
		statements = append(statements, save)
		for st, err := range script.split(s.Syntax) {
			if err != nil {
				return err
			}
			if verbOf(s.Syntax, st.SQL) == "INSERT" {
				continue
			}
			switch sql := strings.ToLower(st.SQL); {
			case sessionRulesOf[s.Syntax].replays(sql):
				statements = append(statements, st.SQL)
			case slices.Contains(rolesWithSettings(sql), strings.ToLower(user)):
				return ErrCannotResume // this session has started with the setting, and the first did not
			}
		}
		if statements = append(statements, restore); script.endsSession {
			statements = nil
		}
	}
	if statements = slices.DeleteFunc(statements, func(sql string) bool { return sql == "" }); len(statements) == 0 {
		return nil
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	// A setting can name what a later file has dropped, such as a role.
	if _, err := ExecEach(ctx, s.conn, statements); err != nil {
		return fmt.Errorf("%w: %w", ErrCannotResume, err)
	}
	return nil
}
