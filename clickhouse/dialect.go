package clickhouse

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"html"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/lease"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/internal/sqlscript"
)

const (
	nativePort = 9000
	httpPort   = 8123
)

var (
	//go:embed container/shared.xml
	sharedConfig []byte
	//go:embed container/server.xml
	serverConfig []byte
	//go:embed container/client.sh
	clientScript string
	//go:embed container/reap.sh
	reapScript string
	//go:embed container/list.sh
	listScript string
)

// ClickHouse cannot copy a database, and rebuilding one costs what its
// migrations do, so there are no templates: each database is migrated.
var dialect = &lease.Dialect{
	Name:     "clickhouse",
	User:     "default",
	Database: "test",

	Driver:    driver(nil),
	ParseURL:  parseURL,
	Migration: migration.Dialect{Syntax: sqlscript.ClickHouse, ErrorLine: errorLine},

	Container: container,
	// Without a password, the image shuts the user off the network.
	PasswordVariable: "CLICKHOUSE_PASSWORD",
	Ports:            map[string]int{"native": nativePort, "http": httpPort},
	MinMemory:        2 << 30,

	// CLICKHOUSE_DB would cost the start and stop of a temporary server.
	AdminDatabase: "default",
	Prepare: func(ctx context.Context, db *sql.DB, c lease.Config) error {
		_, err := db.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+quote(c.Database))
		return err
	},

	Connect:    connect,
	Scripts:    inventory.Scripts{Reap: clientScript + reapScript, List: clientScript + listScript},
	ServerWide: serverWide,
	Clash: func(err error) bool {
		return slices.Contains([]int32{databaseExists, accessEntityExists, functionExists, collectionExists}, codeOf(err))
	},
}

// xmlName matches what can name an element in the server's configuration.
var xmlName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

func container(c lease.Config) (docker.Options, error) {
	if !xmlName.MatchString(c.User) {
		return docker.Options{}, fmt.Errorf("Options.User: the image takes only letters, digits, _ and -, not %q", c.User)
	}
	if strings.ContainsAny(c.Password, "<&") || strings.ContainsFunc(c.Password, unicode.IsControl) || c.Password != strings.TrimSpace(c.Password) {
		return docker.Options{}, errors.New("Options.Password: images paste it into XML, so it cannot hold <, &, a control character, or a space at either end")
	}
	profile, err := profileOf(c.Settings)
	if err != nil {
		return docker.Options{}, err
	}
	o := docker.Options{
		Port:  nativePort,
		Ports: []string{strconv.Itoa(httpPort)},
		Env:   map[string]string{"CLICKHOUSE_USER": c.User, "CLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT": "1"},
		// The scripts of executable functions are in the data folder.
		Tmpfs: map[string]string{"/var/lib/clickhouse": "exec"},
		Files: []docker.File{
			{Target: "/etc/clickhouse-server/config.d/zukhruf.xml", Content: serverConfig},
			{Target: "/etc/clickhouse-server/users.d/zukhruf.xml", Content: profile},
		},
	}
	if !c.Dedicated {
		o.Files = append(o.Files, docker.File{Target: "/etc/clickhouse-server/config.d/zukhruf-shared.xml", Content: sharedConfig})
	}
	return o, nil
}

func profileOf(settings map[string]string) ([]byte, error) {
	profile := []byte("<clickhouse><profiles><default>")
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !xmlName.MatchString(name) {
			return nil, fmt.Errorf("Options.Settings: %q is not the name of a setting", name)
		}
		profile = fmt.Appendf(profile, "<%s>%s</%[1]s>", name, html.EscapeString(settings[name]))
	}
	return append(profile, "</default></profiles></clickhouse>"...), nil
}

var quoter = strings.NewReplacer(`\`, `\\`, "`", "\\`")

func quote(name string) string { return "`" + quoter.Replace(name) + "`" }

// serverWide reports whether a statement is about something that no database holds.
func serverWide(statement string) bool {
	changes := false
	for word := range sqlscript.Words(sqlscript.ClickHouse, statement) {
		switch {
		case !changes && (word == "CREATE" || word == "ALTER" || word == "DROP"):
			changes = true
		case !changes:
			return word == "GRANT" || word == "REVOKE"
		case word != "OR" && word != "REPLACE":
			return slices.Contains([]string{
				"DATABASE", "FUNCTION", "MASKING", "NAMED", "POLICY", "PROFILE", "QUOTA",
				"RESOURCE", "ROLE", "ROW", "SETTINGS", "USER", "WORKLOAD",
			}, word)
		}
	}
	return false
}

var position = regexp.MustCompile(`\(line (\d+), col \d+\)`)

func errorLine(err error, _ string) int {
	match := position.FindStringSubmatch(err.Error())
	if match == nil {
		return 0
	}
	line, _ := strconv.Atoi(match[1]) // 0 says that there is none
	return line
}
