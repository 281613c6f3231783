package mysqlfamily

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

func init() {
	MySQL.ServeCommand()
	MariaDB.ServeCommand()
}

var facts = sqldb.Facts{
	Pinned:         regexp.MustCompile(`(?:^|/)(?:mysql|mariadb|percona)(?:-server)?:(\d+(?:\.\d+)?)`),
	Version:        "SELECT VERSION()",
	Setting:        optionValues,
	UnorderedLists: true,
}

// optionValues returns the ways to write the server's value of an option of my.cnf. The
// empty value, which is that of a bare option, stands for on.
func optionValues(ctx context.Context, db *sql.DB, option string) ([]string, error) {
	name := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(option), "-", "_"), "loose_")
	value, err := globalVariable(ctx, db, strings.Replace(name, "default_time_zone", "time_zone", 1))
	for prefix, bare := range map[string]string{"skip_": "OFF", "disable_": "OFF", "enable_": "ON"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok && errors.Is(err, sql.ErrNoRows) {
			if value, err = globalVariable(ctx, db, rest); err == nil {
				value = map[bool]string{true: "ON", false: "OFF"}[value == bare]
			}
		}
	}
	if value == "ON" {
		return []string{value, ""}, err
	}
	return []string{value}, err
}

var variableName = regexp.MustCompile(`^[\w.]+$`)

func globalVariable(ctx context.Context, db *sql.DB, name string) (value string, err error) {
	if !variableName.MatchString(name) {
		return "", sql.ErrNoRows
	}
	err = db.QueryRowContext(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name = '"+name+"'").Scan(&name, &value)
	return value, err
}
