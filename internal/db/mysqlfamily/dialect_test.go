package mysqlfamily_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/mysqlfamily"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

func TestALoginSurvivesItsDSNAndItsURL(t *testing.T) {
	t.Parallel()
	login := database.Login{Host: "::1", Port: 3307, User: "a@b", Password: `@:/?#'"\%(x)`, Name: "shop/é?"}
	for _, d := range []*sqldb.Dialect{mysqlfamily.MySQL, mysqlfamily.MariaDB} {
		dsn, url := d.Driver.Render(login)
		config, err := driver.ParseDSN(dsn)
		if err != nil || config.User != login.User || config.Passwd != login.Password || config.DBName != login.Name || config.Addr != "[::1]:3307" {
			t.Errorf("%s reads as %+v, %v", dsn, config, err)
		}
		if got, _, err := d.ParseURL(url); err != nil || got != login || !strings.HasPrefix(url, d.Name+"://") {
			t.Errorf("%s reads as %+v, %v", url, got, err)
		}
	}
}

func TestAURLKeepsItsParameters(t *testing.T) {
	t.Parallel()
	login, d, err := mysqlfamily.MariaDB.ParseURL("mysql://root@db?ssl-mode=required&parseTime=false")
	if err != nil {
		t.Fatal(err)
	}
	dsn, url := d.Render(login)
	if want := "root:@tcp(db:3306)/?multiStatements=true&parseTime=false&tls=skip-verify"; dsn != want {
		t.Errorf("the DSN is %s, want %s", dsn, want)
	}
	if want := "mariadb://root:@db:3306/?ssl-mode=required&parseTime=false"; url != want {
		t.Errorf("the URL is %s, want %s", url, want)
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"root:hunter2@tcp(db:3306)/":             "must read mysql://",
		"postgres://root:hunter2@db/":            "must read mysql://",
		"mysql://root:hunter2%zz@db/":            "percent-encoded",
		"mysql://root:hunter2@db:99999/":         "port",
		"mysql://ro%3Aot:hunter2@db/":            "colon",
		"mysql://root:hunter2@db/?ssl-mode=some": `ssl-mode "some"`,
		"mysql://root:hunter2@db/?timeout=soon":  "soon",
	} {
		if _, _, err := mysqlfamily.MySQL.ParseURL(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want an error that says %q", url, err, want)
		}
	}
}

func TestWhatTheImageCannotTakeIsRefusedByName(t *testing.T) {
	t.Parallel()
	for want, config := range map[string]sqldb.Config{
		`Password has "'"`:                {Password: "it's"},
		`Password has "\n"`:               {Password: "two\nlines"},
		"Database has \"`\"":              {Database: "a`b"},
		`Database has "é"`:                {Database: "café"},
		"User has a colon":                {User: "a:b"},
		"shop-db has a CMD in shell form": withCommand("/bin/sh", "-c", "mysqld --ansi"),
		"use package mariadb":             withCommand("mariadbd", "--ansi"),
		"no leading dashes":               {Settings: map[string]string{"--max-connections": "5"}},
		`"skip_networking", which the`:    {Settings: map[string]string{"skip_networking": ""}},
	} {
		if _, err := mysqlfamily.MySQL.Container(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want an error that says %q", config, err, want)
		}
	}
}

// withCommand is the configuration of an image with that CMD.
func withCommand(command ...string) sqldb.Config {
	c := sqldb.Config{Image: "shop-db"}
	if err := json.Unmarshal([]byte(`{"Config": {}}`), &c.Inspected); err != nil {
		panic(err)
	}
	c.Inspected.Config.Cmd = command
	return c
}

func TestOurFlagsGiveWayToTheImagesAndThoseToTheUsers(t *testing.T) {
	t.Parallel()
	c := withCommand("mysqld", "--defaults-file=/shop.cnf", "--max_connections", "8", "--sql-mode=ANSI", "--datadir=/data")
	c.Settings = map[string]string{"log_bin": "", "sql_mode": ""}
	o, err := mysqlfamily.MySQL.Container(c)
	if err != nil {
		t.Fatal(err)
	}
	got := slices.DeleteFunc(o.Command, func(flag string) bool {
		return strings.HasPrefix(flag, "--") && !regexp.MustCompile(`log.bin$|connections|mode|defaults|datadir|native-aio`).MatchString(flag)
	})
	want := []string{
		"mysqld", "--defaults-file=/shop.cnf", "--innodb-use-native-aio=0",
		"--max_connections", "8", "--sql-mode=ANSI", "--datadir=/data",
		"--log_bin", "--sql_mode=", "--datadir=" + mysqlfamily.MySQL.Folder.Path,
	}
	if !slices.Equal(got, want) {
		t.Errorf("the command is %q, want %q", got, want)
	}
	if got := mysqlfamily.MySQL.ImageData(c); !slices.Equal(got, []string{"/data/mysql"}) {
		t.Errorf("baked data is looked for at %q", got)
	}
}

func TestStatementsThatReachBeyondTheDatabaseAreRecognised(t *testing.T) {
	t.Parallel()
	for statement, want := range map[string]bool{
		"create  user app":                       true,
		"CREATE OR REPLACE ROLE reader":          true,
		"/*!80000 GRANT SELECT ON t TO app */":   true,
		"SET @@GLOBAL.time_zone = '+00:00'":      true,
		"SET @a = 1, PERSIST max_connections=9":  true,
		"CREATE DATABASE other":                  true,
		"CREATE TABLE user (role TEXT)":          false,
		"ALTER DATABASE CHARACTER SET utf8mb4":   false,
		"SET @global_id = 1":                     false,
		"INSERT INTO notes VALUES ('GRANT ALL')": false,
	} {
		if got := mysqlfamily.MySQL.ServerWide(statement); got != want {
			t.Errorf("%s: %t, want %t", statement, got, want)
		}
	}
}
