package postgres

import (
	_ "embed"
	"regexp"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

//go:embed boot.bash
var quickerWaits string

// noTemporaryServer keeps the entrypoint from starting its temporary server. Its one
// query asks whether the first database exists.
const noTemporaryServer = `pg_ctl() { :; }
psql() { echo 1; }`

// officialImage matches the names of the official image.
var officialImage = regexp.MustCompile(`^(docker\.io/)?(library/)?postgres:(latest|[\d.]+)(-(alpine[\d.]*|bullseye|bookworm|trixie))?(@.*)?$`)

// bootFunctions implements sqldb.Dialect.BootFunctions. The official entrypoint has
// nothing to do on its temporary server if the first database is the one that initdb
// makes. An image of another name may have a changed entrypoint.
func bootFunctions(c sqldb.Config) (string, error) {
	if officialImage.MatchString(c.Image) && c.Database == "postgres" {
		return noTemporaryServer, nil
	}
	return quickerWaits, nil
}
