// Package mysqlfamily is all that the mysql and mariadb packages share.
//
// Neither server can clone a database, and creating a table is slow. So a
// template is described in a blueprint, from which any process can build a
// fresh database. Each copy is compared with the blueprint, and if it differs
// the schema is applied to every test's database instead. A used database is
// compared too: if only rows and counters differ, the tables that differ are
// refilled, and otherwise it is dropped.
//
// Each lease has a login of its own, so that nothing that an earlier
// test left running can reach the database afterwards.
package mysqlfamily

import (
	"regexp"

	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily/viamysql"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
)

// A flavor is what differs between MySQL and MariaDB.
type flavor struct {
	name    string // names the package, the URL scheme, the image and its client
	sibling string // the other flavor's name
	prefix  string // starts the names of the image's variables

	programs local.Search // those of a local server

	// settings apply to every server that we start, and sharedSettings also to
	// shared ones. A name that only some versions know starts with loose-.
	settings, sharedSettings map[string]string

	// These match the characters that the image's entrypoint fails to escape, or
	// reads in the wrong encoding.
	badInPassword, badInDatabase *regexp.Regexp

	// existingParameters go into each DSN on an existing server, in place of
	// settings that we may not change there.
	existingParameters map[string]string

	// truncateCost is how much slower TRUNCATE is than setting a counter, as the
	// number of rows that could be deleted in that time.
	truncateCost uint64

	accounts string // the table that lists the server's accounts

	// definerPrivileges let a login show, change and drop the views and programs
	// that an administrator defined. No version has them all.
	definerPrivileges []string

	// statistics selects a row if the optimizer has been given statistics on
	// the database %[1]s, which its definitions do not show.
	statistics string

	// files selects, as files and bytes, the number and total size of the InnoDB
	// tablespaces whose names are LIKE %s.
	files string
	// pagesPerCheck is how many pages the server may create before a reset lists
	// a database's files again. MySQL shows sizes only in whole megabytes.
	pagesPerCheck uint64
}

var mysqlFlavor = flavor{
	name:     "mysql",
	sibling:  "mariadb",
	prefix:   "MYSQL_",
	programs: local.MySQL,
	settings: map[string]string{
		"loose-innodb-redo-log-capacity":  "32M",
		"loose-innodb-log-writer-threads": "OFF",
		// Each COUNT(*) would otherwise start threads, which takes longer than
		// counting a test's rows.
		"loose-innodb-parallel-read-threads": "1",
	},
	sharedSettings: map[string]string{
		// The binary log would keep every test's rows in RAM. With it, a test's login
		// would also need SUPER to create a trigger or a function, and so could
		// change the server.
		"skip-log-bin": "",
		// Cached statistics would show a test the previous test's counters.
		"loose-information-schema-stats-expiry": "0",
		// Totals by account and by user would keep memory for every test's login.
		"performance-schema-accounts-size": "0",
		"performance-schema-users-size":    "0",
		// Truncate undo logs at the first chance, and not at every 128th.
		"innodb-purge-rseg-truncate-frequency": "1",
	},
	badInPassword:      regexp.MustCompile(`['"\\]|[^ -~]`),
	badInDatabase:      regexp.MustCompile("`|[^ -~]"),
	existingParameters: map[string]string{"information_schema_stats_expiry": "0"},
	accounts:           "mysql.user",
	definerPrivileges:  []string{"SYSTEM_USER", "SHOW_ROUTINE", "SET_ANY_DEFINER", "SET_USER_ID"},
	statistics:         "SELECT 1 FROM information_schema.column_statistics WHERE schema_name = %[1]s",
	files:              "SELECT COUNT(*) AS files, COALESCE(SUM(total_extents * extent_size), 0) AS bytes FROM information_schema.files WHERE tablespace_name LIKE %s",
	pagesPerCheck:      128,
}

var mariadbFlavor = flavor{
	name:     "mariadb",
	sibling:  "mysql",
	prefix:   "MARIADB_",
	programs: local.MariaDB,
	settings: map[string]string{"innodb-log-file-size": "32M"},
	// Undo logs can be truncated only if they have files of their own, which is
	// the default from 11.0.
	sharedSettings:    map[string]string{"innodb-undo-tablespaces": "3"},
	badInPassword:     regexp.MustCompile(`[[:cntrl:]]`),
	badInDatabase:     regexp.MustCompile("`|[[:cntrl:]]"),
	truncateCost:      300,
	accounts:          "mysql.global_priv",
	definerPrivileges: []string{"SET USER"},
	statistics:        "SELECT 1 FROM mysql.table_stats WHERE db_name = %[1]s UNION ALL SELECT 1 FROM mysql.column_stats WHERE db_name = %[1]s",
	files:             "SELECT COUNT(*) AS files, COALESCE(SUM(file_size), 0) AS bytes FROM information_schema.innodb_sys_tablespaces WHERE name LIKE %s",
	pagesPerCheck:     32,
}

// The two dialects.
var (
	MySQL   = mysqlFlavor.dialect()
	MariaDB = mariadbFlavor.dialect()
)

func (f *flavor) dialect() *sqldb.Dialect {
	return &sqldb.Dialect{
		Name:             f.name,
		Image:            f.image(),
		ImageDefaults:    f.imageDefaults,
		ImageData:        imageData,
		User:             "root",
		Database:         "test",
		Driver:           f.driver(nil, ""),
		Migration:        viamysql.Dialect,
		Container:        f.containerOptions,
		Local:            f.local(),
		BootFunctions:    f.bootFunctions,
		PasswordVariable: f.prefix + "ROOT_PASSWORD",
		MinMemory:        2 << 30,
		Folder:           &sqldb.Folder{Path: dataFolder, Renew: renewIdentity, SetPassword: setPassword},
		ParseURL:         f.parseURL,
		Facts:            facts,
		Connect:          f.connect,
		Clones:           true,
		Scripts:          f.scripts(),
		Client:           f.client(),
		Protocol:         protocol,
		ServerWide:       serverWide.MatchString,
		Refused:          loginRefused,
		Advice:           f.advise,
		Clash: func(err error) bool {
			return isServerError(err, errAccountExists, errDatabaseExists, errTablespaceExists)
		},
	}
}

var serverWide = regexp.MustCompile(`(?is)^(?:/\*M?!\d*)?\s*(?:` +
	`(?:CREATE|ALTER|DROP|RENAME)\s+(?:OR\s+REPLACE\s+)?(?:USER|ROLE|SERVER|(?:UNDO\s+)?TABLESPACE|RESOURCE\s+GROUP|SPATIAL\s+REFERENCE)` +
	`|CREATE\s+(?:OR\s+REPLACE\s+)?(?:DATABASE|SCHEMA)` +
	`|GRANT|REVOKE|(?:UN)?INSTALL` +
	`|SET\s+(?:PASSWORD|DEFAULT\s+ROLE|(?:.*,\s*)?(?:@@)?(?:GLOBAL|PERSIST|PERSIST_ONLY))` +
	`)\b`)
