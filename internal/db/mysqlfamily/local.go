package mysqlfamily

import (
	_ "embed"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
)

//go:embed local.sh
var localScript string

func (f *flavor) local() *sqldb.Local {
	return &sqldb.Local{
		Search:    f.programs,
		Prefixes:  f.variables(""),
		Variables: slices.Concat(f.variables("DATABASE"), f.variables("INITDB_SKIP_TZINFO")),
		Options:   f.localOptions,
	}
}

// localOptions describes a server that has the settings of a container's.
func (f *flavor) localOptions(c sqldb.Config, _ local.Version) (container.Options, error) {
	o, err := f.containerOptions(c)
	if err != nil {
		return o, err
	}
	// The script gives the real folder and port.
	o.Command = slices.DeleteFunc(o.Command, func(flag string) bool { return slices.Contains(reservedSettings, optionName(flag)) })
	o.Env["ZUKHRUF_ADMINISTRATOR"] = account(c.User, "%")
	// The initialisation's session has a collation of its own, which the database would inherit.
	o.Env["ZUKHRUF_CREATE"] = "SET collation_server = @@GLOBAL.collation_server;\nCREATE DATABASE IF NOT EXISTS " + ident(c.Database)
	o.Tmpfs["/tmp"] = ""
	o.Local = &container.Local{Script: localScript, Env: map[string]string{
		"ZUKHRUF_FLAVOR": f.name, "ZUKHRUF_DATA": "${ZUKHRUF_ROOT}" + dataFolder,
		// The clients in our scripts read these, and no option file.
		"MYSQL_UNIX_PORT": "$ZUKHRUF_ROOT/mysql.sock", "MYSQL_TCP_PORT": "$ZUKHRUF_PORT",
	}}
	return o, nil
}
