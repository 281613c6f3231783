package mysqlfamily

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

const (
	port = 3306
	// dataFolder is the images' volume, so a tmpfs there leaves no anonymous one.
	dataFolder = "/var/lib/mysql"
	// off is the value of a setting that is turned off by --skip-NAME.
	off = "\x00"
)

// commonSettings give up durability, which a tmpfs does not have anyway.
var commonSettings = map[string]string{
	// Each server takes from the kernel's limit on asynchronous I/O, and a few exhaust it.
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
}

var settingName = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// reservedSettings would move the server from where we look for it.
var reservedSettings = []string{"port", "datadir", "socket", "networking", "grant-tables"}

func (f *flavor) container(c lease.Config) (docker.Options, error) {
	if image := c.Inspected.Config; image != nil && slices.Equal(image.Cmd, []string{f.sibling + "d"}) {
		return docker.Options{}, fmt.Errorf("the image %s runs %sd: use package %[2]s", c.Image, f.sibling)
	}
	if bad := f.badInPassword.FindString(c.Password); bad != "" {
		return docker.Options{}, fmt.Errorf("Options.Password has %q, which the image's entrypoint garbles", bad)
	}
	if bad := f.badInDatabase.FindString(c.Database); bad != "" {
		return docker.Options{}, fmt.Errorf("Options.Database has %q, which the image's entrypoint garbles", bad)
	}
	if strings.Contains(c.User, ":") {
		return docker.Options{}, errors.New("Options.User has a colon, which the driver's DSN cannot hold")
	}
	flags, err := f.flags(c)
	if err != nil {
		return docker.Options{}, err
	}
	o := docker.Options{
		Port:         port,
		Command:      flags,
		Env:          map[string]string{f.prefix + "DATABASE": c.Database},
		Tmpfs:        map[string]string{dataFolder: "mode=1777"},
		ReadyTimeout: 3 * time.Minute,
	}
	if c.User != "root" {
		// The images' own USER variable makes no administrator.
		rename := "SET NAMES utf8mb4; RENAME USER root@'%' TO " + account(c.User, "%") + ";\n"
		o.Files = []docker.File{{Target: "/docker-entrypoint-initdb.d/" + lease.InitScriptPrefix + "user.sql", Content: []byte(rename)}}
	}
	return o, nil
}

// flags returns the server's arguments. A user's setting replaces ours.
func (f *flavor) flags(c lease.Config) ([]string, error) {
	layers := []map[string]string{commonSettings, f.settings}
	if !c.Dedicated {
		layers = append(layers, commonSharedSettings, f.sharedSettings)
	}
	flags := map[string]string{}
	for _, layer := range append(layers, c.Settings) {
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			key := strings.ToLower(strings.ReplaceAll(name, "_", "-"))
			key = strings.TrimPrefix(strings.TrimPrefix(key, "loose-"), "skip-")
			switch value := layer[name]; {
			case !settingName.MatchString(name):
				return nil, fmt.Errorf("Options.Settings has %q, which is no option's name: write it as in my.cnf, with no leading dashes", name)
			case slices.Contains(reservedSettings, key):
				return nil, fmt.Errorf("Options.Settings has %q, which the fixture must choose", name)
			case value == off:
				flags[key] = "--skip-" + name
			case value == "" && key != "sql-mode":
				flags[key] = "--" + name
			default:
				flags[key] = "--" + name + "=" + value
			}
		}
	}
	return slices.Sorted(maps.Values(flags)), nil
}

// renew makes MySQL draw a new server_uuid. MariaDB keeps no identity in its folder.
func renew() string { return "rm -f auto.cnf" }

func setPassword(ctx context.Context, db *sql.DB, c lease.Config, password string) error {
	identified := " IDENTIFIED BY " + literal(password)
	return withSession(ctx, db, func(s session) error {
		// The password is no change that a replica or a test of one should see.
		return s.exec(ctx,
			"SET sql_log_bin = 0, sql_mode = "+adminMode,
			"ALTER USER root@localhost"+identified+", "+account(c.User, "%")+identified,
			"SET sql_log_bin = 1, sql_mode = DEFAULT")
	})
}
