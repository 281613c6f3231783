package local

import "strings"

// The database servers that can run locally. They are here, and not with their dialects,
// so that a command can look for them without linking a driver.
var (
	Postgres = Search{
		Names: []string{"postgres"}, Tools: []string{"initdb", "psql"}, Images: []string{"postgres"}, Oldest: Version{14},
		Folders: append(homebrew("postgresql*"),
			"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
			"/Applications/Postgres.app/Contents/Versions/*/bin", "$ProgramFiles/PostgreSQL/*/bin"),
	}
	MySQL = Search{
		Names: []string{"mysqld"}, Tools: []string{"mysql", "mysql_tzinfo_to_sql"},
		Images: []string{"mysql"}, MajorParts: 2, Oldest: Version{8},
		VersionArgs: []string{"--no-defaults", "--version"},
		Folders:     append(homebrew("mysql*"), "/usr/local/mysql/bin", "$ProgramFiles/MySQL/*/bin"),
		Foreign:     func(text string) bool { return strings.Contains(text, "-MariaDB") },
	}
	MariaDB = Search{
		Names: []string{"mariadbd"}, Tools: []string{"mariadb", "mariadb-install-db", "mariadb-tzinfo-to-sql"},
		Images: []string{"mariadb"}, MajorParts: 2,
		VersionArgs: []string{"--no-defaults", "--version"},
		Folders:     append(homebrew("mariadb*"), "$ProgramFiles/MariaDB*/bin"),
	}
)

// homebrew returns the folders of the matching formulae. Those with a version in their
// name are not linked into PATH.
func homebrew(formulae string) (folders []string) {
	for _, prefix := range []string{"/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"} {
		folders = append(folders, prefix+"/opt/"+formulae+"/bin")
	}
	return folders
}
