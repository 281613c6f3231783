package postgres

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

// Version 18 moved the image's data folder, so we choose our own.
const (
	dataMount  = "/zukhruf"
	dataFolder = dataMount + "/data"
)

// settings trade only durability for speed: none changes what a query returns.
// Each is given from the major version that has it.
var settings = []struct {
	name, value string
	since       int
}{
	{"fsync", "off", 0},
	{"synchronous_commit", "off", 0},
	{"full_page_writes", "off", 0},
	// The log is on the tmpfs, and counts against the memory limit.
	{"min_wal_size", "32MB", 0},
	{"max_wal_size", "128MB", 0},
	{"wal_init_zero", "off", 0},
	{"log_checkpoints", "off", 0},
	// /dev/shm has 64 MB, which parallel queries exhaust.
	{"dynamic_shared_memory_type", "mmap", 0},
	// With the data in memory, a worker process only adds a hand-over to each read.
	{"io_method", "sync", 18},
}

// sharedSettings are for a server on which databases come and go.
var sharedSettings = map[string]string{
	"max_connections": "1000",
	// Each clone and drop scans all buffers, and a miss costs only a copy from the tmpfs.
	"shared_buffers": "16MB",
	// With so few, a scan of a small table could otherwise start in its middle.
	"synchronize_seqscans": "off",
	// A worker would change templates and spares, and hold up clones and drops.
	"autovacuum": "off",
	// Recovery would empty the templates' unlogged tables. A new server is right.
	"restart_after_crash": "off",
}

var settingName = regexp.MustCompile(`^[A-Za-z_][\w.$]*$`)

func container(c lease.Config) (docker.Options, error) {
	if err := checkOptions(c); err != nil {
		return docker.Options{}, err
	}
	major := majorVersion(c)
	all := map[string]string{}
	for _, s := range settings {
		if major >= s.since {
			all[s.name] = s.value
		}
	}
	initdb := "--no-sync"
	if c.Dedicated {
		// The log is otherwise 16 of the 38 MB that each boot copies.
		initdb += " --wal-segsize=1"
		all["wal_recycle"] = "off"
	} else {
		maps.Copy(all, sharedSettings)
	}
	for name, value := range c.Settings {
		all[strings.ToLower(name)] = value
	}
	// The password is hashed before the server reads its command line.
	if iterations, err := strconv.Atoi(all["scram_iterations"]); err == nil && major >= 16 {
		initdb += " --set scram_iterations=" + strconv.Itoa(iterations)
	}
	o := docker.Options{
		Port:    5432,
		Command: []string{"postgres"},
		Env: map[string]string{
			"POSTGRES_USER": c.User, "POSTGRES_DB": c.Database, "PGDATA": dataFolder, "POSTGRES_INITDB_ARGS": initdb,
		},
		// A full disk is an error that a test can read, and an OOM kill is not.
		Tmpfs: map[string]string{dataMount: fmt.Sprintf("mode=1777,size=%d", c.Memory/4*3)},
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		o.Command = append(o.Command, "-c", name+"="+all[name])
	}
	// The image's own volume would be made and removed for nothing.
	if image := c.Inspected.Config; image != nil {
		for _, unused := range []string{"/var/lib/postgresql", "/var/lib/postgresql/data"} {
			if _, declared := image.Volumes[unused]; declared {
				o.Tmpfs[unused] = "mode=1777"
			}
		}
	}
	return o, nil
}

func checkOptions(c lease.Config) error {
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

// majorVersion is 0 for an image that does not say.
func majorVersion(c lease.Config) int {
	if c.Inspected.Config == nil {
		return 0
	}
	for _, variable := range c.Inspected.Config.Env {
		if digits, ok := strings.CutPrefix(variable, "PG_MAJOR="); ok {
			major, _ := strconv.Atoi(digits)
			return major
		}
	}
	return 0
}
