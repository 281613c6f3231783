package mysqlfamily

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

// ourName matches the databases and logins that come and go with tests.
const ourName = `'^` + lease.NamePrefix + `([0-9a-f]{16}|ledger_[0-9a-f]{8}.*|[0-9a-f]{14}[a-z2-7]{9})$'`

// stateQueries each select a name for messages, and then a value.
func (a *admin) stateQueries() []string {
	queries := []string{
		"SELECT CONCAT('account ', user), u.* FROM " + a.accounts + " u WHERE CONVERT(user USING utf8mb4) NOT REGEXP " + ourName,
		"SELECT CONCAT('database ', schema_name) FROM information_schema.schemata WHERE CONVERT(schema_name USING utf8mb4) NOT REGEXP " + ourName,
		"SELECT CONCAT('grants of ', user), d.* FROM mysql.db d WHERE db NOT LIKE 'zukhruf1%'",
		"SELECT CONCAT('plugin ', name) FROM mysql.plugin",
		"SELECT CONCAT('function ', name) FROM mysql.func",
		"SELECT CONCAT('server ', server_name) FROM mysql.servers",
	}
	if a.flavor == &mysqlFlavor {
		return append(queries,
			"SELECT CONCAT('grants of ', user), g.* FROM mysql.global_grants g WHERE user NOT LIKE 'zukhruf1%'",
			"SELECT CONCAT('roles of ', to_user), r.* FROM mysql.role_edges r WHERE to_user NOT LIKE 'zukhruf1%'",
			"SELECT CONCAT('component ', component_urn) FROM mysql.component")
	}
	return append(queries, "SELECT CONCAT('roles of ', user), r.* FROM mysql.roles_mapping r WHERE user NOT LIKE 'zukhruf1%'")
}

func (a *admin) ServerState(ctx context.Context) (state []string, err error) {
	err = withSession(ctx, a.pool, func(s session) error {
		// The GTID variables move by themselves, and we set the other to read a FULLTEXT index.
		results, err := s.queries(ctx, append(a.stateQueries(), "SHOW GLOBAL VARIABLES WHERE variable_name NOT LIKE '%gtid%' AND variable_name <> 'innodb_ft_aux_table'")...)
		last := len(results) - 1
		for _, row := range slices.Concat(results[:last]...) {
			state = append(state, fmt.Sprintf("%s\t%.8x", row[0], sha256.Sum256(fmt.Appendf(nil, "%q", row))))
		}
		state = append(state, fmt.Sprintf("a global variable\t%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", results[last]))))
		return err
	})
	return state, err
}

var protocol = &lease.Protocol{Frame: frame, ChangesSetting: func(statement, _ string) bool { return setsGlobal.MatchString(statement) }}

var setsGlobal = regexp.MustCompile(`(?is)^(?:/\*M?!\d*)?\s*SET\s+(?:.*,\s*)?(?:@@)?(?:GLOBAL|PERSIST|PERSIST_ONLY)\b`)

// frame reads the header of a packet: a length in three bytes, and a sequence
// number that is 0 in a command. The command's code follows.
func frame(start []byte) (size, sql int) {
	const header, query, prepare = 4, 0x03, 0x16
	if len(start) <= header {
		return 0, 0
	}
	if start[3] == 0 && (start[4] == query || start[4] == prepare) {
		sql = header + 1
	}
	return header + (int(start[0]) | int(start[1])<<8 | int(start[2])<<16), sql
}

// hasOtherAccounts reports whether the server has an account that a test can
// reach and that we did not make.
func (a *admin) hasOtherAccounts(ctx context.Context, s session) (bool, error) {
	rows, err := s.query(ctx, "SELECT user FROM "+a.accounts+" WHERE host NOT IN ('localhost', '127.0.0.1', '::1', '')")
	return slices.ContainsFunc(rows, func(row []string) bool {
		return row[0] != a.server.Login.User && !strings.HasPrefix(row[0], lease.NamePrefix)
	}), err
}
