package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// Version 18 moved the image's data folder, so we choose our own.
const (
	dataMount  = "/zukhruf"
	dataFolder = dataMount + "/data"
)

// settings trade durability for speed. A client notices them only if it reads
// them. Each is passed to servers of the major version since, and later.
var settings = []struct {
	name, value string
	since       int
}{
	{"fsync", "off", 0},
	{"full_page_writes", "off", 0},
	// The write-ahead log is on the tmpfs, and counts against the memory limit.
	{"min_wal_size", "32MB", 0},
	{"max_wal_size", "128MB", 0},
	{"wal_init_zero", "off", 0},
	{"log_checkpoints", "off", 0},
	// /dev/shm has 64 MB, which parallel queries exhaust.
	{"dynamic_shared_memory_type", "mmap", 0},
	// With the data in memory, an I/O worker process only slows down each read.
	{"io_method", "sync", 18},
}

// sharedSettings are added on a shared server, where databases are created and
// dropped all the time.
var sharedSettings = map[string]string{
	"max_connections": "1000",
	// Each clone and drop scans all buffers, and a miss costs only a copy from the tmpfs.
	"shared_buffers": "16MB",
	// With so few buffers, a scan of a small table could otherwise start in its
	// middle.
	"synchronize_seqscans": "off",
	// Crash recovery would empty the templates' unlogged tables, so let the server
	// exit and be replaced.
	"restart_after_crash": "off",
	// A failed test is shown the lines that name its database.
	"log_line_prefix": "%m [%p] %d ",
}

var settingName = regexp.MustCompile(`^[A-Za-z_][\w.$]*$`)

func imageDefaults(c sqldb.Config) (user, database string) {
	user = c.ImageEnv("POSTGRES_USER")
	return user, cmp.Or(c.ImageEnv("POSTGRES_DB"), user) // the entrypoint has the same default
}

// dataFlag matches the flags by which a command names its data folder.
var dataFlag = regexp.MustCompile(`(?:\s-D\s*|data[_-]directory=)['"]?(/[^\s'"]+)`)

func imageData(c sqldb.Config) []string {
	paths := []string{path.Join(cmp.Or(c.ImageEnv("PGDATA"), "/var/lib/postgresql/data"), "PG_VERSION")}
	for _, flag := range dataFlag.FindAllStringSubmatch(" "+strings.Join(c.ImageCommand(), " "), -1) {
		paths = append(paths, path.Join(flag[1], "PG_VERSION"))
	}
	return paths
}

func containerOptions(c sqldb.Config) (container.Options, error) {
	if err := checkOptions(c); err != nil {
		return container.Options{}, err
	}
	command, files, err := serverCommand(c)
	o := container.Options{
		Port:         5432,
		Command:      command,
		Files:        files,
		ReadyTimeout: 3 * time.Minute, // an image's init scripts run first
		Env: map[string]string{
			"POSTGRES_USER": c.User, "POSTGRES_DB": c.Database, "PGDATA": dataFolder,
			"POSTGRES_INITDB_ARGS": strings.TrimSpace("--no-sync " + c.ImageEnv("POSTGRES_INITDB_ARGS")),
		},
		// The tmpfs is smaller than the memory limit, so a test sees "disk full" and
		// not a killed server.
		Tmpfs: map[string]string{dataMount: fmt.Sprintf("mode=1777,size=%d", c.Memory/4*3)},
	}
	if c.Forwarded {
		server.WrapEntrypoint(&o, c.Inspected, "sh", "-c", distrustLoopback, "zukhruf")
	}
	return o, err
}

// distrustLoopback gives logins over the loopback the same method as those from elsewhere.
// By default initdb trusts them, so anybody who reaches a forwarded port would need no password.
const distrustLoopback = `export POSTGRES_INITDB_ARGS="--auth-host=${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256} $POSTGRES_INITDB_ARGS"
exec "$@"`

// serverCommand adds to the image's command. The server takes the last value of
// a setting, so ours come before the image's flags, and the user's after them.
// A command that takes no flags, such as a shell's, gets ours from an init script.
func serverCommand(c sqldb.Config) ([]string, []container.File, error) {
	command := c.ImageCommand()
	if len(command) == 0 || strings.HasPrefix(command[0], "-") {
		command = slices.Insert(command, 0, "postgres") // as the entrypoint would
	}
	server := slices.IndexFunc(command, func(word string) bool { return path.Base(word) == "postgres" })
	if server < 0 && len(c.Settings) > 0 {
		return nil, nil, fmt.Errorf("Options.Settings cannot be passed on: the command of the image %s is %q, and does not run postgres itself", c.Image, command)
	}
	major, _ := strconv.Atoi(c.ImageEnv("PG_MAJOR")) // 0 for an image that does not say
	ours := map[string]string{}
	for _, s := range settings {
		if major >= s.since {
			ours[s.name] = s.value
		}
	}
	if !c.Dedicated {
		maps.Copy(ours, sharedSettings)
	}
	if server < 0 {
		script := ""
		for _, name := range slices.Sorted(maps.Keys(ours)) {
			script += "ALTER SYSTEM SET " + name + " = " + literal(ours[name]) + ";\n"
		}
		return command, []container.File{{Target: "/docker-entrypoint-initdb.d/" + sqldb.InitScriptPrefix + "settings.sql", Content: []byte(script)}}, nil
	}
	// A configuration file of the image's may name the image's own data folder.
	last := flags(map[string]string{"data_directory": dataFolder})
	return slices.Concat(command[:server+1], flags(ours), command[server+1:], flags(c.Settings), last), nil, nil
}

func flags(settings map[string]string) (arguments []string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		arguments = append(arguments, "-c", strings.ToLower(name)+"="+settings[name])
	}
	return arguments
}

func checkOptions(c sqldb.Config) error {
	for variable, instead := range map[string]string{
		"POSTGRES_USER": "use Options.User", "POSTGRES_DB": "use Options.Database", "PGDATA": "the data folder is on a tmpfs of ours",
	} {
		if _, set := c.Env[variable]; set {
			return fmt.Errorf("Options.Env sets %s: %s", variable, instead)
		}
	}
	for name := range c.Settings {
		if !settingName.MatchString(name) {
			return fmt.Errorf("Options.Settings: %q cannot be a server parameter's name", name)
		}
	}
	for option, name := range map[string]string{"User": c.User, "Database": c.Database} {
		if len(name) > 63 {
			return fmt.Errorf("the name in Options.%s has %d bytes, and Postgres would cut it to 63", option, len(name))
		}
	}
	if strings.ContainsAny(c.User, `"$'\`) {
		return fmt.Errorf(`Options.User %q: initdb takes none of " $ ' \ in a user's name`, c.User)
	}
	if strings.ContainsAny(c.Password, "\r\n\x00") {
		return errors.New("Options.Password has a line break or a NUL byte, which the image cannot take")
	}
	return nil
}
