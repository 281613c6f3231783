package postgres

import (
	_ "embed"
	"runtime"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
)

//go:embed local.sh
var localScript string

var localServer = &sqldb.Local{
	Search:    local.Postgres,
	Prefixes:  []string{"POSTGRES_"},
	Variables: []string{"POSTGRES_INITDB_ARGS"},
	Options:   localOptions,
}

// localOptions describes a server that has the settings of a container's.
func localOptions(c sqldb.Config, version local.Version) (container.Options, error) {
	o, err := containerOptions(c.WithImageEnv("PG_MAJOR=" + version[:1].String()))
	if err != nil {
		return o, err
	}
	o.Command = o.Command[1:] // the script names the program
	// Debian's images sort text by English rules. Alpine's sort it by code point, as musl does.
	if !strings.Contains(c.Image, "alpine") {
		o.Env["ZUKHRUF_LANGUAGE"] = "en_US"
	}
	if c.Database != "postgres" {
		o.Env["ZUKHRUF_CREATE"] = "CREATE DATABASE " + ident(c.Database)
	}
	// Scripts log in as they do in a container: over the Unix socket, where there is one.
	host := "$ZUKHRUF_ROOT"
	if runtime.GOOS == "windows" {
		host = "127.0.0.1"
	}
	o.Local = &container.Local{
		Script: localScript,
		Env: map[string]string{
			"PGDATA": "${ZUKHRUF_ROOT}" + dataFolder, "PGHOST": host, "PGPORT": "$ZUKHRUF_PORT",
			// In an image, the server's own connections, such as dblink's, are this user's by default.
			"PGUSER": "postgres",
		},
		StopSignal: "QUIT",
	}
	return o, nil
}
