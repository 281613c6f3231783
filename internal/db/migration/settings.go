package migration

import (
	"path"
	"regexp"
	"strings"
)

// settingsOf returns where Flyway or Diesel would keep a migration's settings.
func settingsOf(n fileName) string {
	if n.tool == flywayTool {
		return n.path + ".conf"
	}
	return path.Join(path.Dir(n.path), "metadata.toml")
}

var transactionSetting = regexp.MustCompile(`^(?:executeInTransaction|run_in_transaction)\s*=\s*(true|false)\s*(?:#.*)?$`)

// readSettings reads the settings of one migration, if it has any.
func (f *folder) readSettings(n fileName) (noTransaction bool, err error) {
	settings := settingsOf(n)
	if !f.has(settings) {
		return false, nil
	}
	text, err := f.text(settings)
	if err != nil {
		return false, err
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		if m := transactionSetting.FindStringSubmatch(line); m != nil {
			noTransaction = m[1] == "false"
		} else if line != "" && line[0] != '#' {
			return false, refusal("%s:%d: the setting %.60q is not supported", settings, number, line)
		}
	}
	return noTransaction, nil
}

const ternSettings = "tern.conf"

var (
	ternTableSetting = regexp.MustCompile(`(?m)^\s*version_table\s*=\s*(.*?)\s*$`)
	plainTableName   = regexp.MustCompile(`^(?:(\w+)\.)?(\w+)$`)
)

// readTableName returns the name of the version table that t keeps for the
// folder dir. It is empty if there is none, or if the name depends on the
// environment.
func (f *folder) readTableName(t tool, dir string) (tableName, error) {
	if t != ternTool || !f.has(dir, ternSettings) {
		return versionTables[t].name, nil
	}
	text, err := f.text(path.Join(dir, ternSettings))
	if err != nil {
		return tableName{}, err
	}
	setting := ternTableSetting.FindStringSubmatch(text)
	if setting == nil {
		return versionTables[t].name, nil
	}
	// tern does not quote the name, so Postgres converts it to lower case.
	if m := plainTableName.FindStringSubmatch(strings.ToLower(setting[1])); m != nil {
		return tableName{schema: m[1], table: m[2]}, nil
	}
	return tableName{}, nil
}
