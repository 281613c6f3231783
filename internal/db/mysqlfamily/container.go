package mysqlfamily

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

const (
	port = 3306
	// dataFolder differs from the images' own data folder, so that its tmpfs hides
	// nothing in an image.
	dataFolder = "/var/lib/zukhruf-data"
)

// commonSettings give up durability, which a tmpfs does not have anyway.
var commonSettings = map[string]string{
	// All servers share the kernel's limit on asynchronous I/O, and a few of them
	// would exhaust it.
	"innodb-use-native-aio":          "0",
	"innodb-flush-log-at-trx-commit": "0",
	"innodb-doublewrite":             "OFF",
	"sync-binlog":                    "0",
}

// commonSharedSettings make room for many packages' tests at once.
var commonSharedSettings = map[string]string{
	"max-connections":        "5000",
	"table-definition-cache": "4000",
	"table-open-cache":       "4000",

	// The space that one large transaction or temporary table needed must not stay
	// in RAM forever. The file of temporary tables never shrinks, so it is not on
	// the tmpfs.
	"innodb-undo-log-truncate":   "ON",
	"innodb-max-undo-log-size":   "32M",
	"innodb-temp-data-file-path": "../../../tmp/ibtmp1:12M:autoextend",
}

var settingName = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// reservedSettings are those that the user may not set, because we could then
// not find the server or log in to it.
var reservedSettings = []string{"port", "datadir", "socket", "networking", "grant-tables"}

func (f *flavor) containerOptions(c sqldb.Config) (container.Options, error) {
	program, optionFiles, imageFlags, err := f.splitCommand(c)
	if err != nil {
		return container.Options{}, err
	}
	if bad := f.badInPassword.FindString(c.Password); bad != "" {
		return container.Options{}, fmt.Errorf("Options.Password has %q, which the image's entrypoint garbles", bad)
	}
	if bad := f.badInDatabase.FindString(c.Database); bad != "" {
		return container.Options{}, fmt.Errorf("Options.Database has %q, which the image's entrypoint garbles", bad)
	}
	if strings.Contains(c.User, ":") {
		return container.Options{}, errors.New("Options.User has a colon, which the driver's DSN cannot hold")
	}
	given, err := userFlags(c.Settings)
	if err != nil {
		return container.Options{}, err
	}
	ours := f.flags(c, slices.Concat(imageFlags, given))
	o := container.Options{
		Port:       port,
		Entrypoint: f.entrypoint(c, optionFiles, ours),
		// Of two flags for one option, the server takes the later.
		Command:      slices.Concat(program, optionFiles, ours, imageFlags, given, []string{"--datadir=" + dataFolder, "--port=" + strconv.Itoa(port)}),
		Env:          f.environment(c),
		Tmpfs:        map[string]string{dataFolder: "mode=1777"},
		ReadyTimeout: 3 * time.Minute,
	}
	if c.User != "root" {
		// The images' own USER variable creates only an ordinary user.
		rename := "SET NAMES utf8mb4; RENAME USER root@'%' TO " + account(c.User, "%") + ";\n"
		o.Files = []container.File{{Target: "/docker-entrypoint-initdb.d/" + sqldb.InitScriptPrefix + "user.sql", Content: []byte(rename)}}
	}
	return o, nil
}

// optionName returns the canonical name of the option that a flag or a setting
// is for.
func optionName(flag string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
	name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	for _, prefix := range []string{"loose-", "skip-", "disable-", "enable-"} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}

func flag(name, value string) string {
	if value == "" && optionName(name) != "sql-mode" {
		return "--" + name
	}
	return "--" + name + "=" + value
}

// flags returns our settings as flags. It leaves out any option that is also in
// others.
func (f *flavor) flags(c sqldb.Config, others []string) (flags []string) {
	layers := []map[string]string{commonSettings, f.settings}
	if !c.Dedicated {
		layers = append(layers, commonSharedSettings, f.sharedSettings)
	}
	for _, layer := range layers {
		for name, value := range layer {
			if !slices.ContainsFunc(others, func(other string) bool { return optionName(other) == optionName(name) }) {
				flags = append(flags, flag(name, value))
			}
		}
	}
	slices.Sort(flags)
	return flags
}

func userFlags(settings map[string]string) (flags []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		switch {
		case !settingName.MatchString(name):
			return nil, fmt.Errorf("Options.Settings has %q, which is no option's name: write it as in my.cnf, with no leading dashes", name)
		case slices.Contains(reservedSettings, optionName(name)):
			return nil, fmt.Errorf("Options.Settings has %q, which the fixture must choose", name)
		}
		flags = append(flags, flag(name, settings[name]))
	}
	return flags, nil
}

// renewIdentity returns a script that makes MySQL choose a new server_uuid.
// MariaDB keeps no identity in its data folder.
func renewIdentity() string { return "rm -f auto.cnf" }

func setPassword(ctx context.Context, db *sql.DB, c sqldb.Config, password string) error {
	identified := " IDENTIFIED BY " + literal(password)
	return withSession(ctx, db, func(s session) error {
		// Keep the change out of the binary log, where a replica or a test would see
		// it.
		return s.exec(ctx,
			"SET sql_log_bin = 0, sql_mode = "+adminMode,
			"ALTER USER root@localhost"+identified+", "+account(c.User, "%")+identified,
			"SET sql_log_bin = 1, sql_mode = DEFAULT")
	})
}
