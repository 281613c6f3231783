package postgres

import (
	_ "embed"
	"regexp"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

var (
	//go:embed boot.bash
	quickerWaits string
	//go:embed boot_official.bash
	noTemporaryServer string
)

// officialImage matches the names of the official image.
var officialImage = regexp.MustCompile(`^(docker\.io/)?(library/)?postgres:(latest|[\d.]+)(-(alpine[\d.]*|bullseye|bookworm|trixie))?(@.*)?$`)

// bootFunctions implements sqldb.Dialect.BootFunctions. The official entrypoint has
// nothing to do on its temporary server if the first database is the one that initdb
// makes. An image of another name may have a changed entrypoint.
func bootFunctions(c sqldb.Config) (string, error) {
	if officialImage.MatchString(c.Image) && c.Database == "postgres" {
		return quickerWaits + noTemporaryServer, nil
	}
	return quickerWaits, nil
}
