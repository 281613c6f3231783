package mysqlfamily_test

import (
	"slices"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/lease"
	"github.com/zukhruf-testing/zukhruf/internal/mysqlfamily"
)

func TestALoginSurvivesItsDSNAndItsURL(t *testing.T) {
	t.Parallel()
	login := handle.Login{Host: "::1", Port: 3307, User: "a@b", Password: `@:/?#'"\%(x)`, Name: "shop/é?"}
	for _, d := range []*lease.Dialect{mysqlfamily.MySQL, mysqlfamily.MariaDB} {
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
	for want, config := range map[string]lease.Config{
		`Password has "'"`:             {Password: "it's"},
		`Password has "\n"`:            {Password: "two\nlines"},
		"Database has \"`\"":           {Database: "a`b"},
		`Database has "é"`:             {Database: "café"},
		"User has a colon":             {User: "a:b"},
		"no leading dashes":            {Settings: map[string]string{"--max-connections": "5"}},
		`"skip_networking", which the`: {Settings: map[string]string{"skip_networking": ""}},
	} {
		if _, err := mysqlfamily.MySQL.Container(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want an error that says %q", config, err, want)
		}
	}
}

func TestAUsersSettingReplacesOurs(t *testing.T) {
	t.Parallel()
	o, err := mysqlfamily.MySQL.Container(lease.Config{Settings: map[string]string{"log_bin": "", "max_connections": "9", "sql_mode": ""}})
	if err != nil {
		t.Fatal(err)
	}
	got := slices.DeleteFunc(o.Command, func(flag string) bool {
		return !strings.HasSuffix(flag, "bin") && !strings.Contains(flag, "connections") && !strings.Contains(flag, "mode")
	})
	if want := []string{"--log_bin", "--max_connections=9", "--sql_mode="}; !slices.Equal(got, want) {
		t.Errorf("the flags are %q, want %q", got, want)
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
